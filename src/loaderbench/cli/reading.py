"""`run` and `recipe` share these options, which say how to read the user's files."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any

import typer

from loaderbench.kit.files.inspection import ReadOptions


def _parameter(name: str, default: Any, kind: type, help: str) -> inspect.Parameter:
    flag, least = f"--{name.replace('_', '-')}", 0 if kind is int else None
    option = typer.Option(flag, min=least, help=f"Your files: {help}")
    annotation = Annotated[kind if kind is bool else kind | None, option]  # type: ignore[valid-type]
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=default, annotation=annotation)


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of `ReadOptions`, and pass them as `options`."""
    added = [_parameter(f.name, f.default, **f.metadata) for f in fields(ReadOptions) if f.metadata]

    @functools.wraps(command)
    def collecting(**arguments: Any) -> None:
        options = ReadOptions(**{one.name: arguments.pop(one.name) for one in added})
        command(**arguments, options=options)

    own = [one for one in inspect.signature(command).parameters.values() if one.name != "options"]
    vars(collecting)["__signature__"] = inspect.Signature([*own, *added])
    collecting.__annotations__ = {one.name: one.annotation for one in [*own, *added]}
    return collecting
