"""`loaderbench run` compares a user's own functions if it names their file, or else the suite."""

import argparse
from typing import Any

from loaderbench.cli import run_functions, run_suite
from loaderbench.cli.arguments import add_json, add_results, add_settings
from loaderbench.common.errors import UserError
from loaderbench.contract.overrides import SET_KEYS, SIZES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [OPTIONS] [COMPARISON]...\n       %(prog)s [OPTIONS] FILE.py[:FUNCTION]..."
    )
    add = parser.add_argument
    add(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="A comparison of `loaderbench list`, or a file, which means its bench_* functions.",
    )
    add("--size", choices=list(SIZES), help="The repeats and their length. The default is quick.")
    add_settings(
        parser, SET_KEYS, "Vary a setting or a parameter of your functions, as in workers=0,2,4."
    )
    add("--ram", metavar="16G", help="Stop any case that takes more than this.")
    add(
        "--minutes",
        type=float,
        metavar="N",
        help=f"Stop within this time. A gate has {run_functions.GATE_MINUTES}.",
    )
    add_results(parser)
    add_json(parser)
    run_functions.add_arguments(parser)
    run_suite.add_arguments(parser)


def _without_options_of(other: Any, options: dict[str, Any], purpose: str) -> dict[str, Any]:
    """Return the options less those of the other kind of run, none of which may have been given."""
    parser = argparse.ArgumentParser(add_help=False)
    other.add_arguments(parser)
    for action in parser._actions:
        if options[action.dest] != action.default:
            raise UserError(f"{action.option_strings[0]} goes with {purpose}")
    theirs = {action.dest for action in parser._actions}
    return {name: value for name, value in options.items() if name not in theirs}


def command(**options: Any) -> int:
    """Compare your own loaders, or run the suite's comparisons, and print each answer.

    Of your own functions, the first is the baseline, and the others have to give its samples.
    """
    if any(target.endswith(".py") or ".py:" in target for target in options["targets"]):
        purpose = "the suite's comparisons, and not with your own functions"
        return run_functions.command(**_without_options_of(run_suite, options, purpose))
    purpose = "your own functions, as in `loaderbench run bench.py`"
    return run_suite.command(**_without_options_of(run_functions, options, purpose))
