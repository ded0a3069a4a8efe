"""`loaderbench compare` compares two stored runs."""

import argparse
import statistics
from collections import Counter
from pathlib import Path
from typing import Any

from loaderbench.cli.arguments import add_json, add_results, between
from loaderbench.cli.output import check_writable, export
from loaderbench.common.errors import UserError
from loaderbench.report import terminal

SIDE = "A folder or file of results, or a run, machine, commit or version such as numpy=1.22."
MOST_COMMANDS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help=SIDE)
    add("b", metavar="B", help="The same. Join terms with commas.")
    add(
        "--threshold",
        type=between(float, 0),
        default=10,
        metavar="PERCENT",
        help="Exit with 1 if B is worse by more. The default is %(default)s.",
    )
    add("--strict", action="store_true", help="Exit with 3 if any case is inconclusive.")
    add_results(parser)
    add_json(parser)


def command(
    a: str, b: str, threshold: float, strict: bool, results: Path, json_file: Path | None
) -> int:
    """Set two stored runs, versions or machines side by side, and say what has changed."""
    from loaderbench.report import change_table, changes, views

    check_writable(json_file)
    out = terminal.console()
    (before, skipped_a), (after, skipped_b) = (changes.select(side, results) for side in (a, b))
    terminal.say_skipped(skipped_a + skipped_b)
    rows: list[dict[str, Any]] = []
    lines: list[change_table.Line] = []
    for pair in changes.pair_up(before, after):
        terminal.say(out, f"\n{pair[0].header.comparison}", "bold underline")
        for side, header in zip("AB", (journal.header for journal in pair), strict=True):
            where = f"{header.machine.name}, {views.version_name(header)}"
            terminal.say(
                out, f"{side}: {where}, commit {views.commit_name(header)}, run {header.run}"
            )
        found, share = changes.changes(*pair), threshold / 100
        shown = [change_table.Line(c, c.verdict(share), c.regressed(share)) for c in found]
        for line in shown:
            settle = None
            if line.verdict == "inconclusive" and (n := line.change.repeats_to_settle(share)):
                settle = changes.settling_command(pair[1].header, line.change.after.case, n)
            rows.append(line.fields(pair[0].header.comparison, settle))
        lines += shown
        out.print(change_table.grid(shown))
        if drifts := [change.drift for change in found if change.drift]:
            drift = statistics.geometric_mean(drifts)
            terminal.say(
                out,
                f"The machine itself ran {drift:.2f}× as fast during B. "
                f"B/A is corrected for that in {len(drifts)} of {len(found)} cases.",
            )
    export(json_file, {"rows": rows})
    _sum_up(rows, threshold)
    code = change_table.exit_code(lines, strict=strict)
    if code != 1 and (unread := dict.fromkeys(skipped_a + skipped_b)):
        raise UserError(f"this is no pass, as {len(unread)} of the files could not be read")
    return code


def _sum_up(rows: list[dict[str, Any]], threshold: float) -> None:
    out, verdicts = terminal.console(), Counter(row["verdict"] for row in rows)
    regressed = sum(row["regressed"] for row in rows)
    terminal.say(
        out,
        f"{verdicts['changed']} changed, {verdicts['unchanged']} unchanged within {threshold:g}%, "
        f"{verdicts['inconclusive']} inconclusive.\n"
        f"{regressed} of {len(rows)} cases are worse in B by more than {threshold:g}%, or broken.",
    )
    unsettled = sorted((row for row in rows if row["settle"]), key=lambda row: row["speed_ratio"])
    if unsettled:
        advice = (
            "An inconclusive case may have changed. To settle one, run its command on each side "
            "with a new --results folder, and compare the two folders. The slowest come first:"
        )
        commands = [f"  {row['settle']}" for row in unsettled[:MOST_COMMANDS]]
        terminal.say(out, "\n".join([advice, *commands]), "yellow")
    if len(unsettled) > MOST_COMMANDS:
        terminal.say(out, f"--json has the other {len(unsettled) - MOST_COMMANDS}.", "yellow")
