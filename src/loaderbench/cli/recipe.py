"""`loaderbench recipe`."""

import sys
from dataclasses import replace
from typing import Annotated, Any

import typer

from loaderbench.common.errors import UserError
from loaderbench.report import terminal


def command(
    workload: Annotated[str, typer.Argument(help="Such as metadata, arrays, text or images.")],
    strategy: Annotated[str, typer.Argument(help="See `loaderbench list`.")],
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change a setting, as in workers=8."),
    ] = None,
) -> None:
    """Print a strategy as a whole script. `python SCRIPT PATH` runs an epoch over your files."""
    from loaderbench import workloads
    from loaderbench.contract.overrides import parse_overrides
    from loaderbench.contract.settings import RULES
    from loaderbench.recipes import defaults
    from loaderbench.recipes.script import script
    from loaderbench.suite import catalog, grid

    if workload not in workloads.discover() and workload in grid.comparisons():
        workload = grid.comparison(workload).workload
    kind, known = workloads.get(workload), catalog.strategies(workload)
    if strategy not in known:
        raise UserError(f"{workload} has no strategy {strategy!r}: choose from {', '.join(known)}")
    chosen = {}
    for name, values in parse_overrides(assignments or []).items():
        if name not in RULES:
            raise UserError(f"--set {name}: it belongs to `loaderbench run`, not to a script")
        if len(values) > 1:
            raise UserError(f"--set {name}: a script takes one value")
        chosen[name] = values[0]
    usual = defaults.for_this_machine(kind, known[strategy])

    def printed(**changes: Any) -> str:
        return script(kind, known[strategy], replace(usual, **chosen | changes).normalised())

    text, log = printed(), terminal.console(stderr=True)
    for name, value in chosen.items():
        if name == "variant" and value in kind.variants:
            continue  # an answer's command names its table, and several can share one script
        if value != getattr(usual, name) and printed(**{name: getattr(usual, name)}) == text:
            terminal.say(log, f"--set {name} changes nothing in this script.", "yellow")
    if missing := known[strategy].missing():
        terminal.say(log, f"It cannot run on this machine: {missing}", "yellow")
    sys.stdout.buffer.write(text.encode())  # Python reads source as UTF-8, whatever the locale
    sys.stdout.flush()
