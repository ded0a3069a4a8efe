"""This package is the `loaderbench` command. Each subcommand imports its needs when it runs."""

import sys

from loaderbench.cli import hangup, parser
from loaderbench.common import edition
from loaderbench.common.errors import UserError, describe
from loaderbench.report import terminal


def execute(words: list[str]) -> int:
    """Run the command that these words of a command line name, and return its exit code."""
    name, options = parser.parse(words)
    if name not in parser.IN_LITE:
        edition.require_suite(f"The command {name!r}")
    return int(parser.COMMANDS[name].command(**options))


def main() -> None:
    hangup.outlive_readers()
    try:
        sys.exit(execute(sys.argv[1:]))
    except (UserError, OSError) as error:
        terminal.say(terminal.console(stderr=True), f"loaderbench: {describe(error)}", "red")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
