"""This module defines comparisons, and the grids of cases that they expand to."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from loaderbench import workloads
from loaderbench.common.errors import UserError
from loaderbench.contract import Settings
from loaderbench.contract.settings import ALLOCATOR_VARIABLES, DEFAULTS
from loaderbench.suite import catalog
from loaderbench.system.limits import default_workers as default_workers
from loaderbench.system.limits import doublings as doublings

Spec = tuple[str, Settings]
ALLOCATORS = list(ALLOCATOR_VARIABLES)
"""A baseline runs under each allocator, so no rival is credited with what a variable gives."""


def cases(strategies: str | Iterable[str], **axes: Any) -> list[Spec]:
    """Return every strategy with every combination of the settings. A list is an axis."""
    names = [strategies] if isinstance(strategies, str) else list(strategies)
    return vary([(name, DEFAULTS) for name in names], axes)


def vary(specs: list[Spec], axes: dict[str, Any]) -> list[Spec]:
    varied = ((name, one) for name, settings in specs for one in settings.varied(axes))
    return list(dict.fromkeys(varied))


def strategies_of(
    workload: str, *, without: Iterable[str] = ("NEEDS_CUDA", "SHOWS_TUNE")
) -> list[str]:
    """Return the strategies in a workload's folder, less those with a flag in `without`."""
    return [name for name, s in catalog.strategies(workload).items() if s.flags.isdisjoint(without)]


@dataclass(frozen=True)
class Comparison:
    name: str
    question: str
    workload: str
    baseline: dict[str, Any]
    """Ratios are to the fastest case that has these fields. A list allows any of its values."""
    grid: Callable[[bool], list[Spec]]
    """This function returns the cases. It is called with True for the quick size."""
    by_default: bool = True
    """If this is true, `loaderbench run` without names includes the comparison."""
    in_quick: bool = True
    """If this is false, a quick run without names leaves the comparison out."""
    repeats: int | None = None
    """This number of repeats replaces the size's own, at the sizes that repeat."""
    likely_winner: dict[str, Any] = field(default_factory=dict)
    """These fields pick a case, as those of `baseline` do.

    With `--minutes`, that case and the baseline run first. The field decides nothing else.
    """
    not_in_quick: tuple[str, ...] = ()
    """The question can do without these strategies. A quick run takes them only with `--data`."""
    reason: str = ""
    """The reason says what the usual way pays for, whichever case wins. The site shows it."""
    guide: str = ""
    """This names the page of the docs that goes with the question, such as `kit.md#readers`."""
    symptom: str = ""
    kind_of_data: str = ""
    """The site's front page offers the comparison under a symptom or a kind of data."""


def benchmark_classes() -> dict[str, Any]:
    """Return the asv classes in benchmarks/, by the name of their comparison."""
    package = importlib.import_module("loaderbench.benchmarks")
    found = {}
    for info in pkgutil.iter_modules(package.__path__):
        for value in vars(importlib.import_module(f"{package.__name__}.{info.name}")).values():
            if isinstance(getattr(value, "comparison", None), Comparison):
                found[value.comparison.name] = value
    return found


def comparisons() -> dict[str, Comparison]:
    """Return all comparisons by name, in the order of their workloads.

    Within a workload, the comparison that has the workload's name comes first.
    """
    found = [cls.comparison for cls in benchmark_classes().values()]

    def place(one: Comparison) -> tuple[int, bool]:
        return workloads.get(one.workload).order, one.name != one.workload

    return {one.name: one for one in sorted(found, key=place)}


def comparison(name: str) -> Comparison:
    known = comparisons()
    if name not in known:
        raise UserError(f"there is no comparison {name!r}: choose from {', '.join(known)}")
    return known[name]
