"""This module imports a strategy, as its file has it or as one of the file's variants."""

import functools
import importlib
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType
from typing import Any

from loaderbench.contract import Variant


def _rebound(function: Any, namespace: dict[str, Any]) -> Callable[..., Any]:
    """Return a copy of a function that finds its global names in `namespace`."""
    copy = FunctionType(function.__code__, namespace, None, function.__defaults__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def namespace_of(module: str, number: int | None = None) -> dict[str, Any]:
    """Return a strategy's top-level names, such as `loader` and `ABOUT`.

    The module itself is not changed, so spawned workers find its classes under their own names.
    """
    namespace = vars(importlib.import_module(module))
    if number is None:
        return namespace
    variant: Variant = namespace["VARIANTS"][number]
    namespace = namespace | {
        name: getattr(importlib.import_module(origin), name)
        for name, origin in variant.imports.items()
    }
    namespace["ABOUT"] = replace(namespace["ABOUT"], **variant.about)
    make_loader = _rebound(namespace["make_loader"], namespace)
    namespace["make_loader"] = functools.partial(make_loader, **variant.arguments)
    namespace["loader"] = _rebound(namespace["loader"], namespace)
    return namespace
