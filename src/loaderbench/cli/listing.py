"""`loaderbench list` shows the comparisons and their strategies."""

import argparse

from rich.table import Table
from rich.text import Text

from loaderbench.report import terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command has no arguments."""


def command() -> int:
    """Show the comparisons and their strategies, and why any cannot run here."""
    from loaderbench.suite import grid
    from loaderbench.suite.plan import Plan
    from loaderbench.suite.request import Request

    out = terminal.console()
    for comparison in grid.comparisons().values():
        plan = Plan(comparison, Request("standard"))
        named = "" if comparison.by_default else " (runs only when named)"
        terminal.say(out, f"\n{comparison.name}: {comparison.question}{named}", "bold")
        table = Table(box=None, show_header=False)
        table.add_column(no_wrap=True)
        for name in dict.fromkeys(case.strategy for case in plan.cases):
            reasons = [plan.why_skipped(case) for case in plan.cases if case.strategy == name]
            text = Text(plan.strategies[name].summary.split(". ")[0].rstrip("."))
            if all(reasons):
                text.append(f"\nunavailable: {reasons[0]}", "yellow")
            table.add_row(Text(name), text)
        out.print(table)
    return 0
