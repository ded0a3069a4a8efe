"""This module registers the commands that need the suite, and has the whole program's help."""

from collections.abc import Iterable
from typing import Annotated

import typer

from loaderbench.cli import (
    advise,
    bundle,
    clean,
    compare,
    contribute,
    listing,
    recipe,
    run,
    site,
    standalone,
)
from loaderbench.contract.overrides import SET_KEYS
from loaderbench.contract.settings import RULES

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Find out which PyTorch data pipeline is fastest and leanest on your machine."""


def _settings_help(names: Iterable[str]) -> str:
    lines = (f"  {name:<16} {SET_KEYS[name][1].help}" for name in names)
    return "\n".join(["\b", "Names for --set:", *lines])  # \b keeps the lines as they are


app.command("list")(listing.command)
app.command("run", epilog=_settings_help(SET_KEYS))(run.command)
app.command("advise")(advise.command)
app.command("recipe", epilog=_settings_help(RULES))(recipe.command)
for _name, _module in standalone.COMMANDS.items():  # only listed here: they parse for themselves
    app.command(_name, help=_module.command.__doc__)(lambda: None)
app.command("compare")(compare.command)
app.command("site")(site.command)
app.command("contribute")(contribute.command)
app.command("validate")(compare.validate)
app.command("bundle")(bundle.command)
app.command("clean")(clean.command)
