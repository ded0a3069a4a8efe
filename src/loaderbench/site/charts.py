"""This module makes chart data as Plotly traces. The page's script adds its theme's colours."""

import html
from dataclasses import dataclass
from typing import Any

from loaderbench.common.units import MIB, show_bytes
from loaderbench.report import names
from loaderbench.report.answer import asks_about_ram
from loaderbench.report.history import Series
from loaderbench.report.summary import Row, Table
from loaderbench.stored.schema import Sweep

Chart = dict[str, Any]
MOST_LINES = 6


def text(name: str) -> str:
    """Escape a name for a label, because Plotly reads a subset of HTML there."""
    return html.escape(name, quote=False)


def chart(traces: list[dict[str, Any]], x: str, y: str, **options: Any) -> Chart:
    return {"traces": traces, "x": x, "y": y, **options}


@dataclass(frozen=True)
class Bar:
    row: Row
    label: str
    length: float
    """The length is a share of the longest bar's, and so are `low` and `high`, its range."""
    low: float
    high: float


def bars(table: Table) -> list[Bar]:
    """Return a bar for each ranked row, best first: of RAM or of speed, as the table asks."""
    figures: list[tuple[Row, str, float, float, float]]
    if asks_about_ram(table):
        rows = sorted(table.ranked, key=lambda row: row.peak)
        figures = [(r, show_bytes(r.peak), r.peak, min(r.peaks), max(r.peaks)) for r in rows]
    else:
        speeds = ((row, row.speed) for row in table.ranked if row.speed)
        figures = [(r, f"{s.value:,.0f}/s", s.value, s.low, s.high) for r, s in speeds]
    top = max(high for *_, high in figures)
    return [Bar(row, label, *(n / top for n in numbers)) for row, label, *numbers in figures]


def trade_off(table: Table) -> Chart:
    """Return a chart of speed against RAM: a trace per strategy, and a point per setting."""
    best, groups = table.trade_offs(), dict[str, list[Row]]()
    for row in table.rows:
        if row.speed:
            name = names.title(table, row) + (" (ceiling)" if row.ceiling else "")
            groups.setdefault(name, []).append(row)
    traces: list[dict[str, Any]] = [
        {
            "name": text(name),
            "x": [row.peak / MIB for row in rows],
            "y": [row.rate for row in rows],
            "text": [text(names.described(table, row)) for row in rows],
            "hovertemplate": "%{text}<br>%{y:,.0f} samples/s in %{x:,.0f} MiB<extra></extra>",
            "mode": "markers",
            "marker": {"size": 11} | ({"symbol": "diamond-open"} if rows[0].ceiling else {}),
        }
        for name, rows in groups.items()
    ]
    frontier = {
        "name": "best trade-offs",
        "x": [row.peak / MIB for row in best],
        "y": [row.rate for row in best],
        "mode": "lines",
        "line": {"dash": "dot", "width": 1, "color": "#888"},
        "hoverinfo": "skip",
    }
    return chart([*traces, frontier], "Peak RAM, MiB", "Samples per second", logY=True)


def _legend(table: Table, row: Row) -> str:
    return ", ".join(filter(None, [names.title(table, row), names.settings(table, row)]))


def memory_line(name: str, sweeps: list[Sweep]) -> dict[str, Any]:
    return {
        "name": text(name),
        "x": [round(sweep.seconds - sweeps[0].seconds, 3) for sweep in sweeps],
        "y": [round(sweep.total / MIB, 1) for sweep in sweeps],
        "mode": "lines+markers",
        "marker": {"size": 4},
    }


def timeline(table: Table, answer: Row | None) -> Chart:
    """Return a chart of RAM over time, from the end of the imports.

    It shows the answer, the baseline, and the cases with the largest peaks.
    """
    largest = sorted(table.rows, key=lambda row: -(row.verdict.peak_bytes or 0))
    chosen = dict.fromkeys(filter(None, [answer, table.baseline, *largest]))
    traces = []
    for row in [row for row in chosen if row.verdict.timeline][:MOST_LINES]:
        sweeps = row.verdict.timeline
        imports = sum(sweep.phase == "import" for sweep in sweeps)
        traces.append(memory_line(_legend(table, row), sweeps[max(0, imports - 1) :]))
    return chart(traces, "Seconds", "RAM, MiB")


def history(series: Series, ticks: list[str]) -> Chart:
    traces: dict[str, dict[str, Any]] = {}
    for tick, point in zip(ticks, series.points, strict=True):
        for row in point.table.ranked:
            assert row.speed
            ranges = {"array": [], "arrayminus": [], "symmetric": False, "thickness": 1}
            empty = {"name": text(_legend(point.table, row)), "x": [], "y": [], "error_y": ranges}
            trace = traces.setdefault(row.case.label, empty | {"mode": "lines+markers"})
            trace["x"].append(text(tick).replace(", ", "<br>"))
            trace["y"].append(row.rate)
            trace["error_y"]["array"].append(row.speed.high - row.rate)
            trace["error_y"]["arrayminus"].append(row.rate - row.speed.low)
    order = [text(tick).replace(", ", "<br>") for tick in ticks]
    return chart(list(traces.values()), "", "Samples per second", logY=True, categories=order)
