"""This module builds the tree of commands, which loaderbench-lite shares.

A command is a module with `add_arguments(parser)`, and `command(**options)`, which returns the
exit code. The parser is argparse's, because loaderbench-lite must not replace the old typer or
click that a training environment often holds for another package's sake.
"""

import argparse
import functools
import inspect
from types import ModuleType
from typing import Any, NoReturn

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
from loaderbench.common.errors import UserError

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


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


class _ShowVersion(argparse.Action):
    """This action prints the version. argparse's own would hide that it could not be written."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        print(f"{'loaderbench' if edition.has_suite() else 'loaderbench-lite'} {__version__}")
        parser.exit()


@functools.cache
def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """Return the whole parser, and the parser of each command by its name."""
    parser = _Parser(
        "loaderbench",
        description="Find out which PyTorch data pipeline is fastest and leanest on your machine.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--version",
        action=_ShowVersion,
        nargs=0,
        default=argparse.SUPPRESS,
        help="Show the version and exit.",
    )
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
    return parser, dict(commands.choices)


def parse(words: list[str]) -> tuple[str, dict[str, Any]]:
    """Return the command's name and its options. After help or the version, it exits."""
    parser, commands = parsers()
    if words[:1] == ["run"] and "--" not in words:  # its targets may stand between its options
        return "run", vars(commands["run"].parse_intermixed_args(words[1:]))
    options = vars(parser.parse_args(words))
    if not (name := options.pop("name")):
        parser.exit(2, parser.format_help())
    return name, options
