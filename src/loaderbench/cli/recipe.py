"""`loaderbench recipe` prints a strategy as a whole script."""

import argparse
import sys
from dataclasses import replace
from typing import Any

from loaderbench.cli.arguments import add_read_options, add_settings
from loaderbench.common.errors import UserError
from loaderbench.contract.overrides import parse_overrides
from loaderbench.contract.settings import RULES
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.report import terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("workload", help="Such as metadata, arrays, text or images.")
    add("strategy", help="See `loaderbench list`.")
    add_settings(parser, RULES, "Change a setting, as in workers=8.")
    add("--differing-shapes", action="store_true", help="Cut all files to the smallest shape.")
    add_read_options(parser)


def command(
    workload: str, strategy: str, assignments: list[str], differing_shapes: bool, **reading: Any
) -> int:
    """Print a strategy as a whole script. `python SCRIPT PATH` runs an epoch over your files."""
    from loaderbench import workloads
    from loaderbench.recipes import defaults
    from loaderbench.recipes.script import script
    from loaderbench.suite import catalog, grid, user_data

    if workload not in workloads.discover() and workload in grid.comparisons():
        workload = grid.comparison(workload).workload
    kind, known = workloads.get(workload), catalog.strategies(workload)
    if strategy not in known:
        raise UserError(f"{workload} has no strategy {strategy!r}: choose from {', '.join(known)}")
    chosen = {}
    for name, values in parse_overrides(assignments).items():
        if name not in RULES:
            raise UserError(f"--set {name}: it belongs to `loaderbench run`, not to a script")
        if len(values) > 1:
            raise UserError(f"--set {name}: a script takes one value")
        chosen[name] = values[0]
    usual = defaults.for_this_machine(kind, known[strategy])
    options = ReadOptions(**reading)
    user_data.check_options(options)
    given = options.given() | ({"differing_shapes": True} if differing_shapes else {})

    def printed(without: str = "", **changes: Any) -> str:
        settings = replace(usual, **chosen | changes).normalised()
        kept = {name: value for name, value in given.items() if name != without}
        return script(kind, known[strategy], settings, kept)

    text, log = printed(), terminal.console(stderr=True)
    for name, value in chosen.items():
        if name == "variant" and value in kind.variants:
            continue  # an answer's command names its table, and several can share one script
        if value != getattr(usual, name) and printed(**{name: getattr(usual, name)}) == text:
            terminal.say(log, f"--set {name} changes nothing in this script.", "yellow")
    for name in given:
        if printed(without=name) == text:
            terminal.say(
                log, f"--{name.replace('_', '-')} changes nothing in this script.", "yellow"
            )
    if missing := known[strategy].missing():
        terminal.say(log, f"It cannot run on this machine: {missing}", "yellow")
    sys.stdout.buffer.write(text.encode())  # Python reads source as UTF-8, whatever the locale
    sys.stdout.flush()
    return 0
