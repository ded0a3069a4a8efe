"""This module prints the rows of one table in a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from loaderbench.report import columns, summary
from loaderbench.report.terminal import say

USERS_COLUMNS = (
    "peak_bytes",
    "growth_bytes",
    "device_bytes",
    "prepare_s",
    "waiting_share",
    "missing_samples",
    "repeated_samples",
    "mixing",
)
"""A narrow terminal shows these metrics for the user's own functions."""


def _grid(table: summary.Table, *, wide: bool) -> Grid:
    shown = [column for column in columns.figures(table) if wide or column.brief]
    if table.rows[0].case.table and not wide:
        shown = [column for column in columns.figures(table) if column.name in USERS_COLUMNS]
    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    grid.add_column("#")
    grid.add_column("Case", overflow="fold")
    grid.add_column("Samples/s", justify="right", no_wrap=True)
    grid.add_column("Ratio (99% range)", no_wrap=wide)
    for column in shown:
        grid.add_column("\n".join(column.heading.rsplit(" ", 1)), justify="right", no_wrap=True)
    for row in table.rows:
        grid.add_row(
            columns.rank_text(table, row),
            Text(row.name),
            f"{row.rate:,.0f}" if row.ok else row.verdict.status,
            columns.ratio_text(table, row),
            *(columns.figure_text(column, row) for column in shown),
            style="bold" if row.rank == 1 else "" if row.rank else "dim",
        )
    return grid


def show_rows(out: Console, table: summary.Table) -> None:
    whole = _grid(table, wide=True)
    needed = out.measure(whole, options=out.options.update_width(10_000)).maximum
    out.print(whole if needed <= out.width else _grid(table, wide=False))
    for row in table.rows:
        if not row.ok:
            say(out, f"{row.name}: {row.verdict.status}: {row.verdict.reason}", "yellow")
        elif row.verdict.remark:
            say(out, f"{row.name}: {row.verdict.remark}", "yellow")
