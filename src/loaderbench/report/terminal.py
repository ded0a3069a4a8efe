"""This module safely prints text that may come from users."""

import re
import sys

from rich.console import Console
from rich.text import Text


def console(*, stderr: bool = False) -> Console:
    """Return a console with markup off, so that brackets in a user's file names stay brackets."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 240
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """Escape control characters and undecodable bytes, which file names can hold."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], text)


def say(out: Console, text: str, style: str = "") -> None:
    out.print(Text(printable(text), style), soft_wrap=True)


def say_skipped(problems: list[str]) -> None:
    for problem in dict.fromkeys(problems):
        say(console(stderr=True), f"Skipped and left as it is: {problem}", "yellow")


def say_waiting() -> None:
    say(console(stderr=True), "Waiting for another run to end.")
