"""This package is the `loaderbench` command. Each subcommand imports its needs when it runs."""

import sys

from loaderbench import __version__
from loaderbench.cli import hangup, own, standalone
from loaderbench.common import edition
from loaderbench.common.errors import UserError, describe
from loaderbench.report import terminal


def _dispatch(arguments: list[str]) -> None:
    if arguments[:1] == ["--version"]:
        print(f"{'loaderbench' if edition.has_suite() else 'loaderbench-lite'} {__version__}")
        return
    name = arguments[0] if arguments else "--help"
    wants_help = name.startswith("-") or arguments[:2] == ["run", "--help"]
    runs_functions = name == "run" and own.is_wanted(arguments[1:])
    if name in standalone.COMMANDS or runs_functions or (wants_help and not edition.has_suite()):
        sys.exit(standalone.run(arguments))
    edition.require_suite(f"The command {name!r}")
    from loaderbench.cli.suite import app

    app(arguments, prog_name="loaderbench")


def main() -> None:
    hangup.outlive_readers()
    try:
        _dispatch(sys.argv[1:])
    except (UserError, OSError) as error:
        terminal.say(terminal.console(stderr=True), f"loaderbench: {describe(error)}", "red")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
