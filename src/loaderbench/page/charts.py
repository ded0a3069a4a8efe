"""This module makes the charts of a table. A case has the same colour in all of them."""

from dataclasses import dataclass

from loaderbench.common.units import MIB, show_bytes
from loaderbench.page import plot
from loaderbench.page.plot import Plot, Point, Series
from loaderbench.report import columns, history, names
from loaderbench.report.answer import asks_about_ram
from loaderbench.report.summary import Row, Table

MOST_LINES = 5
LARGEST_SHOWN = 2
TRADE_OFF = "Speed against RAM, in the colours of the bars. The top left is best."
CEILING = (
    " A ring is a ceiling, which does only part of the work on the files as they are. A loader "
    "that reads a converted copy, or avoids that work, can pass it."
)


@dataclass(frozen=True)
class Bar:
    row: Row
    label: str
    length: float
    """The length is in percent of the chart's width, and so are `low` and `high`, its range."""
    low: float
    high: float
    is_assumed: bool


class Charts:
    """These are the charts of one table, whose answer is the row `chosen`.

    The answer, the baseline, the largest cases and the best trade-offs have colours of their own.
    The other cases of a long table are grey, as more colours could not be told apart.
    """

    def __init__(self, table: Table, chosen: Row | None) -> None:
        self.table, self.chosen = table, chosen
        self.timed = [row for row in table.rows if row.ok and not row.ceiling]
        self.is_of_ram = asks_about_ram(table)
        largest = sorted(self.timed, key=lambda row: -row.peak)[:LARGEST_SHOWN]
        wanted = [
            chosen,
            table.baseline,
            *self._usual_ways(),
            *largest,
            *table.trade_offs(),
            *self.timed,
        ]
        featured = dict.fromkeys(row for row in wanted if row in self.timed)
        self._colours = dict(zip(featured, plot.COLOURS, strict=False))
        self.bars: list[Bar] = []
        self.baseline_at: float | None = None
        """The baseline's bar ends here, if the bars are ratios to it."""
        if self.timed and self.is_of_ram:
            self._add_peaks()
        elif self.timed and table.baseline:
            self._add_ratios(table.baseline)

    def _usual_ways(self) -> list[Row]:
        """Return the baseline's strategy at the answer's settings, which a saving in RAM is of."""
        baseline, chosen = self.table.baseline, self.chosen
        if not (baseline and chosen and self.is_of_ram):
            return []
        wanted = baseline.case.strategy, chosen.case.settings
        return [row for row in self.timed if (row.case.strategy, row.case.settings) == wanted]

    def colour(self, row: Row) -> str:
        return self._colours.get(row, plot.GREY)

    def _add_peaks(self) -> None:
        unit = 100 / max(max(row.peaks) for row in self.timed)
        for row in sorted(self.timed, key=lambda row: row.peak):
            lengths = unit * row.peak, unit * min(row.peaks), unit * max(row.peaks)
            self.bars.append(Bar(row, show_bytes(row.peak), *lengths, is_assumed=False))

    def _add_ratios(self, baseline: Row) -> None:
        ratios = {row: row.ratio for row in self.timed if row.ratio}
        self.baseline_at = unit = 100 / max(ratio.high for ratio in ratios.values())
        for row, ratio in ratios.items():
            lengths = unit * ratio.value, unit * ratio.low, unit * ratio.high
            is_assumed = row is not baseline and self.table.is_range_assumed(row, baseline)
            self.bars.append(Bar(row, columns.ratio_text(self.table, row), *lengths, is_assumed))

    @property
    def bars_caption(self) -> str:
        if self.is_of_ram:
            return "Peak RAM, with the spread of the trials. Shorter is better."
        caption = (
            "Speed over the baseline's, with the 99% range of that ratio. A range that crosses "
            "the baseline's line is a tie."
        )
        if any(bar.is_assumed for bar in self.bars):
            caption += (
                " A dashed range is assumed from the usual noise, as there were too few trials to "
                "measure it."
            )
        return caption

    def _dots(self, rows: list[Row]) -> list[Point]:
        text = "{}: {:,.0f} samples/s in {}".format
        return [
            Point(r.peak / MIB, r.rate, text(names.full(self.table, r), r.rate, show_bytes(r.peak)))
            for r in rows
        ]

    def trade_off(self) -> Plot:
        """Return a plot of speed against RAM, with a dot for each case."""
        table = self.table
        others = [row for row in self.timed if row not in self._colours]
        ceilings = [row for row in table.rows if row.ok and row.ceiling]
        frontier = [Point(row.peak / MIB, row.rate) for row in table.trade_offs()]
        series = [
            *(
                Series(names.full(table, row), colour, self._dots([row]), "dots")
                for row, colour in self._colours.items()
            ),
            Series("Other cases", plot.GREY, self._dots(others), "dots"),
            Series("Ceilings", plot.GREY, self._dots(ceilings), "rings"),
            Series("Best trade-offs", plot.GREY, frontier if frontier[1:] else [], "dotted"),
        ]
        points = [point for one in series for point in one.points]
        return Plot(
            TRADE_OFF + (CEILING if ceilings else ""),
            plot.linear("Peak RAM, MiB", (point.x for point in points)),
            plot.logarithmic("Samples per second", [point.y for point in points]),
            [one for one in series if one.points],
        )

    def timeline(self) -> Plot:
        """Return a plot of RAM over time, from the end of the imports."""
        series = []
        for row in [row for row in self._colours if row.verdict.timeline][:MOST_LINES]:
            imports = sum(sweep.phase == "import" for sweep in row.verdict.timeline)
            sweeps = row.verdict.timeline[max(0, imports - 1) :]
            points = [Point(one.seconds - sweeps[0].seconds, one.total / MIB) for one in sweeps]
            series.append(Series(names.full(self.table, row), self.colour(row), points))
        points = [point for one in series for point in one.points]
        return Plot(
            "RAM over one trial. A leak does not level off.",
            plot.linear("Seconds", (point.x for point in points)),
            plot.linear("RAM, MiB", (point.y for point in points)),
            series,
        )


def over_time(runs: history.Series, colours: dict[str, str]) -> Plot:
    """Return a plot of each case's speed in each run. A new case adds its colour to `colours`."""
    lines: dict[str, list[Point]] = {}
    for number, run in enumerate(runs.points, 1):
        for row in run.table.ranked:
            assert row.speed
            name, ends = names.full(run.table, row), (row.speed.low, row.speed.high)
            text = f"{name}: {row.rate:,.0f} samples/s in run {number}"
            lines.setdefault(name, []).append(Point(number, row.rate, text, ends))
            colours.setdefault(name, plot.colour(len(colours)))
    speeds = [end for points in lines.values() for point in points for end in point.y_range or ()]
    return Plot(
        "The speed of each case in each run, with its 99% range.",
        plot.numbered("Run, as numbered below", len(runs.points)),
        plot.logarithmic("Samples per second", speeds),
        [Series(name, colours[name], points) for name, points in lines.items()],
    )
