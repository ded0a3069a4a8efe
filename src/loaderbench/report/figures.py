"""This module fills in the figures of Markdown pages from stored runs.

    python -m loaderbench.report.figures README.md docs/*.md

A page marks each place with the call that fills it: `<!-- tables("text") -->…<!-- / -->`.
"""

import math
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from jinja2.sandbox import SandboxedEnvironment

from loaderbench.common.units import show_ratio
from loaderbench.report import columns, history, summary, views
from loaderbench.report.answer import answer
from loaderbench.report.summary import Row, Table
from loaderbench.stored.journal import Journal
from loaderbench.stored.metrics import METRICS
from loaderbench.stored.schema import METHOD_VERSION

PLACE = re.compile(r"(<!-- (\w+\(.*?\)) -->)(?s:.*?)(<!-- / -->)")
USUAL_COLUMNS = ("peak_bytes", "growth_bytes", "cpu_s_per_sample", "faults_per_sample")


def _markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _markdown_table(table: Table, extra: Iterable[str]) -> Iterator[str]:
    shown = [m for m in columns.figures(table) if m.name in (*USUAL_COLUMNS, *extra)]
    headings = ["Case", "Samples/s", "Ratio (99% range)", *(metric.heading for metric in shown)]
    yield from [f"**{table.title}.** {answer(table)}", "", _markdown_row(headings)]
    yield "|---" * len(headings) + "|"
    for row in table.rows:
        name = f"`{row.name}`" + (", a ceiling" if row.ceiling else "")
        speed = f"{row.rate:,.0f}" if row.ok else row.verdict.status
        figures = (columns.figure_text(metric, row) for metric in shown)
        yield _markdown_row([name, speed, columns.ratio_text(table, row), *figures])
    for warning in table.warnings:
        yield from ["", warning]
    yield ""


def _version_table(points: list[history.Point]) -> Iterator[str]:
    newest = points[-1].table
    assert newest.baseline
    rivals = [row for row in newest.ranked if row is not newest.baseline]
    headings = [*views.NAMES.values(), f"`{newest.baseline.name}`, samples/s"]
    headings += [f"`{row.name}`" for row in rivals]
    yield from [f"**{newest.title}.**", "", _markdown_row(headings), "|---" * len(headings) + "|"]
    for before, point in zip([points[0], *points], points, strict=False):
        header, table = point.header, point.table
        assert table.baseline
        changed = views.changed_libraries(before.header, header)
        versions = {library: header.versions.get(library, "") for library in views.NAMES}
        cells = [f"**{text}**" if key in changed else text for key, text in versions.items()]
        ratios = {row.case: columns.ratio_text(table, row) for row in table.rows}
        cells += [f"{table.baseline.rate:,.0f}", *(ratios.get(row.case, "") for row in rivals)]
        yield _markdown_row(cells)


class Figures:
    """The public methods of this class are the calls that a Markdown page may make."""

    def __init__(self, results: Path) -> None:
        self._journals = views.load(results)[0]
        self._tables = cache(lambda comparison: summary.tables(self._run(comparison)))

    def _runs(self, comparison: str) -> list[Journal]:
        return [journal for journal in self._journals if journal.header.comparison == comparison]

    def _run(self, comparison: str) -> Journal:
        return max(self._runs(comparison), key=views.run_priority)

    def _find(self, comparison: str, words: str) -> tuple[Table, Row]:
        """Return the table and row of the shortest label that has all these words."""
        found = [
            (table, row)
            for table in self._tables(comparison)
            for row in table.rows
            if set(words.split()) <= set(row.case.label.split())
        ]
        return min(found, key=lambda one: len(one[1].case.label))

    def ratio(self, comparison: str, case: str, to: str = "", ranged: bool = False) -> str:
        table, row = self._find(comparison, case)
        other_table, other = self._find(comparison, to) if to else (table, table.baseline)
        if other_table is not table or other is None:
            raise ValueError(f"{comparison}: {case} and {to} did not do the same work")
        estimate = table.ratio(row, other)
        return columns.estimate_text(estimate) if ranged else show_ratio(estimate.value)

    def figure(self, comparison: str, case: str, metric: str) -> str:
        return columns.figure_text(METRICS[metric], self._find(comparison, case)[1])

    def worked_ratio(self, comparison: str, case: str) -> str:
        """Return a Markdown table of a case's trials beside the baseline's, and their range."""
        table, row = self._find(comparison, case)
        assert table.baseline and row.ratio
        ours, usual = row.speeds_by_group, table.baseline.speeds_by_group
        pairs = {f"Trial {n}": (ours[group], usual[group]) for n, group in enumerate(ours, 1)}
        pairs["Geometric mean"] = row.rate, table.baseline.rate
        headings = ["Samples/s", f"`{row.name}`", f"`{table.baseline.name}`", "Ratio"]
        lines = ["", "", _markdown_row(headings), "|---" * len(headings) + "|"]
        for name, (top, bottom) in pairs.items():
            cells = [name, f"{top:,.0f}", f"{bottom:,.0f}", show_ratio(top / bottom)]
            lines.append(_markdown_row(cells))
        margin, factor = math.log(row.ratio.high / row.ratio.value), table.paired_noise.quantile
        working = (
            f"The mean ratio has a standard error of {margin / factor:.1%}. Student's factor for "
            f"99% is {factor:.2f}, which makes that {margin:.1%} either way: "
            f"{columns.estimate_text(row.ratio)}."
        )
        return "\n".join([*lines, "", working, "", ""])

    def streams(self, *comparisons: str) -> str:
        """Return a Markdown table of the speed and the mixing of each comparison's streams."""
        headings = ["Comparison", "Case", "Speed", "Beside", "A batch is worth"]
        lines = ["", "", _markdown_row(headings), "|---" * len(headings) + "|"]
        for name in comparisons:
            runs = (j for j in self._runs(name) if any(t.figure("mixing") for t in j.trials))
            table = summary.tables(max(runs, key=views.run_priority))[0]
            assert table.baseline
            for row in (row for row in table.ranked if row is not table.baseline):
                size = row.case.settings.batch_size
                worth = f"{row.figure('mixing') * size:,.0f} of {size:,}"
                cells = [
                    name,
                    f"`{row.name}`",
                    columns.ratio_text(table, row),
                    f"`{table.baseline.name}`",
                ]
                lines.append(_markdown_row([*cells, worth]))
        return "\n".join([*lines, "", ""])

    def reversal(self, comparison: str) -> str:
        return history.version_reversals(history.series(self._runs(comparison)))[0].with_versions

    def versions(self, comparison: str) -> str:
        """Return a Markdown table with a row for each set of library versions.

        It shows the commit that has run in the most environments.
        """
        at_one_commit = (
            [point for point in line.points if point.header.commit == commit]
            for line in history.series(self._runs(comparison))
            for commit in sorted({point.header.commit for point in line.points})
        )
        return "\n".join(["", "", *_version_table(max(at_one_commit, key=len)), "", ""])

    def at_full_size(self, comparison: str, *extra_columns: str) -> str:
        runs = (journal for journal in self._runs(comparison) if journal.header.size == "full")
        (table,) = summary.tables(max(runs, key=views.run_priority))
        return "\n".join(["", "", *_markdown_table(table, extra_columns), ""])

    def tables(self, comparison: str, *extra_columns: str) -> str:
        header = self._run(comparison).header
        origin = (
            f"`loaderbench run {comparison} --size {header.size}` on `{header.machine.name}`, "
            f"with {views.version_name(header)}."
        )
        if fault_s := header.machine.fault_s:
            origin += f" A page fault cost {fault_s * 1e6:.1f} µs."
        if views.method_version(header) < METHOD_VERSION:
            origin += f" {views.OLDER_METHOD}"
        lines = ["", "", origin, ""]
        for table in self._tables(comparison):
            lines += _markdown_table(table, extra_columns)
        return "\n".join([*lines, ""])


def filled_in(page: str, figures: Figures) -> str:
    calls = {name: getattr(figures, name) for name in vars(Figures) if not name.startswith("_")}
    evaluator = SandboxedEnvironment().compile_expression
    return PLACE.sub(lambda at: f"{at[1]}{evaluator(at[2])(**calls)}{at[3]}", page)


if __name__ == "__main__":
    shipped = Figures(views.shipped_results())
    for path in map(Path, sys.argv[1:]):
        path.write_text(filled_in(path.read_text(encoding="utf-8"), shipped), encoding="utf-8")
