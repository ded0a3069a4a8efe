"""This module has kinds of argument for the commands that parse with argparse."""

import argparse
from collections.abc import Callable
from typing import Any


def at_least_one(kind: Callable[[str], float], most: float = 10**9) -> Callable[..., float]:
    def number(text: str) -> float:
        if not 1 <= (value := kind(text)) <= most:  # which NaN is not
            raise argparse.ArgumentTypeError(f"{text} is not between 1 and {most:,.0f}")
        return value

    return number


class _Command(argparse.Action):
    def __call__(self, parser: Any, options: Any, words: Any, _: Any = None) -> None:
        options.arguments = words[1:] if words[:1] == ["--"] else words
        if not options.arguments and self.const:
            parser.error("give the command to run, as in: -- python train.py")


def add_command(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    """Add the user's command as an argument: all from the first word that is no option."""
    parser.usage = "%(prog)s [OPTIONS] -- COMMAND..."
    parser.add_argument(
        "arguments",
        nargs=argparse.REMAINDER,
        action=_Command,
        const=required,
        metavar="COMMAND",
        help="Such as: python train.py --epochs 3",
    )
