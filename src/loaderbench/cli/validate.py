"""`loaderbench validate` checks stored results."""

import argparse
from pathlib import Path

from loaderbench.report import terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        nargs="?",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="The default is %(default)s.",
    )


def command(results: Path) -> int:
    """Check that stored results are whole, shareable and fit to publish."""
    from loaderbench.report.validate import problems

    out = terminal.console()
    count, found = problems(results)
    for line in found:
        terminal.say(out, line, "red")
    terminal.say(out, f"{count} stored comparisons, {len(found)} problems.")
    return 1 if found or not count else 0
