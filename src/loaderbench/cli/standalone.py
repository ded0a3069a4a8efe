"""This module parses the commands for a user's own script, which loaderbench-lite has too.

They parse with argparse. A training environment often holds an old typer or click for another
package's sake, and installing loaderbench-lite must not replace it.
"""

import argparse
import inspect
from pathlib import Path

from loaderbench.cli import doctor, own, tune, watch
from loaderbench.cli.hangup import hangup_as_interrupt

COMMANDS = {"doctor": doctor, "tune": tune, "watch": watch}
_WITH_RUN = {"run": own, **COMMANDS}
"""These commands parse with argparse. `run` does so only if it names a Python file."""


def parser_of_commands() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """Return the whole parser, and the parser of each command by its name."""
    parser = argparse.ArgumentParser(
        "loaderbench",
        description="Look at your own training script or data set.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="Show the version and exit.")
    commands = parser.add_subparsers(dest="name", required=True)
    for name, module in _WITH_RUN.items():
        text = inspect.getdoc(module.command) or ""
        one = commands.add_parser(
            name, help=text.split("\n")[0], description=text, allow_abbrev=False
        )
        one.add_argument(
            "--json",
            dest="json_file",
            type=Path,
            metavar="FILE",
            help="Write the outcome here as JSON too.",
        )
        module.add_arguments(one)
    return parser, commands.choices


def run(arguments: list[str]) -> int:
    parser, commands = parser_of_commands()
    if arguments[:1] == ["run"] and "--" not in arguments:  # files may stand between its options
        options = vars(commands["run"].parse_intermixed_args(arguments[1:])) | {"name": "run"}
    else:
        options = vars(parser.parse_args(arguments))
        del options["version"]
    with hangup_as_interrupt():
        return int(_WITH_RUN[options.pop("name")].command(**options))
