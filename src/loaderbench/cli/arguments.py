"""This module has the options and the kinds of argument that several commands share."""

import argparse
import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from loaderbench.common.errors import UserError
from loaderbench.contract.overrides import SET_KEYS
from loaderbench.kit.files.inspection import ReadOptions


def between(kind: Callable[[str], float], least: float, most: float = 10**9) -> Any:
    """Return an argument type for the numbers of a kind that lie within two bounds."""

    def number(text: str) -> float:
        if not least <= (value := kind(text)) <= most:  # which NaN is not
            raise argparse.ArgumentTypeError(f"{text} is not between {least:g} and {most:,.0f}")
        return value

    return number


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json",
        dest="json_file",
        type=Path,
        metavar="FILE",
        help="Write the outcome here as JSON too.",
    )


def add_html(parser: Any) -> None:
    parser.add_argument(
        "--html",
        dest="html_file",
        type=Path,
        metavar="FILE",
        help="Write the outcome here as one self-contained page.",
    )


def add_results(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--results",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="The folder of stored results. The default is %(default)s.",
    )


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str], help: str) -> None:
    """Add `--set`, and end the help with the names that it takes."""
    parser.add_argument(
        "--set", dest="assignments", action="append", default=[], metavar="NAME=A,B", help=help
    )
    lines = (f"  {name:<16} {SET_KEYS[name][1].help}" for name in names)
    parser.epilog = "\n".join(["names for --set:", *lines])


def add_read_options(parser: argparse.ArgumentParser) -> None:
    """Add an option for each field of `ReadOptions`, whose value arrives under the field's name."""
    group = parser.add_argument_group("how to read your files")
    for field in dataclasses.fields(ReadOptions):
        if not field.metadata:
            continue
        flag, kind = f"--{field.name.replace('_', '-')}", field.metadata["kind"]
        help = field.metadata["help"][0].upper() + field.metadata["help"][1:]
        if kind is bool:
            group.add_argument(flag, action="store_true", help=help)
        else:
            group.add_argument(flag, type=between(int, 0) if kind is int else kind, help=help)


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


def tolerance(assignment: str) -> tuple[str, float]:
    name, _, text = assignment.rpartition("=")
    try:
        if name and float(text) >= 0:
            return name, float(text)
    except ValueError:
        pass
    raise UserError(f"--tolerance {assignment}: write FIELD=N, with a number that is 0 or more")


def add_tolerance(parser: Any) -> None:
    parser.add_argument(
        "--tolerance",
        dest="tolerances",
        action="append",
        default=[],
        metavar="FIELD=N",
        help="Let each value of this field differ by up to N.",
    )
