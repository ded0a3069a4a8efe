"""This module builds the tree of commands, which loaderbench-lite shares.

A command is a module with `add_arguments(parser)`, and `command(**options)`, which returns the
exit code. The parser is argparse's, because loaderbench-lite must not replace the old typer or
click that a training environment often holds for another package's sake.
"""

import argparse
import functools
import inspect
from types import ModuleType
from typing import Any

from loaderbench import __version__
from loaderbench.cli import (
    advise,
    bundle,
    clean,
    compare,
    contribute,
    doctor,
    listing,
    recipe,
    run,
    site,
    tune,
    validate,
    watch,
)
from loaderbench.common import edition

COMMANDS: dict[str, ModuleType] = {
    "list": listing,
    "run": run,
    "advise": advise,
    "recipe": recipe,
    "doctor": doctor,
    "tune": tune,
    "watch": watch,
    "compare": compare,
    "site": site,
    "contribute": contribute,
    "validate": validate,
    "bundle": bundle,
    "clean": clean,
}
IN_LITE = ("run", "doctor", "tune", "watch")


@functools.cache
def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """Return the whole parser, and the parser of each command by its name."""
    parser = argparse.ArgumentParser(
        "loaderbench",
        description="Find out which PyTorch data pipeline is fastest and leanest on your machine.",
        allow_abbrev=False,
    )
    program = "loaderbench" if edition.has_suite() else "loaderbench-lite"
    parser.add_argument("--version", action="version", version=f"{program} {__version__}")
    commands = parser.add_subparsers(dest="name", metavar="COMMAND", title="commands")
    for name, module in COMMANDS.items():
        text = inspect.getdoc(module.command) or ""
        listed = {"help": text.split("\n")[0]} if edition.has_suite() or name in IN_LITE else {}
        one = commands.add_parser(
            name,
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            **listed,  # type: ignore[arg-type]
        )
        module.add_arguments(one)
    return parser, commands.choices


def parse(words: list[str]) -> tuple[str, dict[str, Any]]:
    """Return the command's name and its options, or exit as argparse does."""
    parser, commands = parsers()
    if words[:1] == ["run"] and "--" not in words:  # its targets may stand between its options
        return "run", vars(commands["run"].parse_intermixed_args(words[1:]))
    options = vars(parser.parse_args(words))
    if not (name := options.pop("name")):
        parser.exit(2, parser.format_help())
    return name, options
