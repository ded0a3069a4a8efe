"""Comparisons, and the grids of cases that they expand to."""

import importlib
import itertools
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from loaderbench import catalog, limits
from loaderbench.contract import Settings
from loaderbench.errors import UserError

Spec = tuple[str, Settings]
DEFAULTS = Settings()
FIRST = (
    *("metadata", "arrays", "text", "images", "start-method", "workers"),
    *("multimodal", "records", "engines", "ranks"),
)
"""The order in which comparisons are shown. Any others follow."""


def cases(strategies: str | Iterable[str], **axes: Any) -> list[Spec]:
    """Every strategy with every combination of the settings. A list is an axis."""
    names = [strategies] if isinstance(strategies, str) else list(strategies)
    return vary([(name, DEFAULTS) for name in names], axes)


def vary(specs: list[Spec], axes: dict[str, Any]) -> list[Spec]:
    lists = [values if isinstance(values, list) else [values] for values in axes.values()]
    varied = (
        (name, plain(replace(settings, **dict(zip(axes, values, strict=True)))))
        for name, settings in specs
        for values in itertools.product(*lists)
    )
    return list(dict.fromkeys(varied))


def plain(settings: Settings) -> Settings:
    """Reset what has no effect, so that equal cases are run once."""
    if not settings.workers:
        settings = replace(settings, start_method=DEFAULTS.start_method, persistent=True)
    return settings if settings.start_method == "forkserver" else replace(settings, preload=False)


def label(strategy: str, settings: Settings) -> str:
    """The strategy, the workers, and each setting that is not the default."""
    changed = (
        f"{name}={f'{value:g}' if isinstance(value, float) else str(value).lower()}"
        for name, value in asdict(settings).items()
        if name == "workers" or value != getattr(DEFAULTS, name)
    )
    return " ".join([strategy, *changed])


def several() -> int:
    """The worker count for grids that do not vary it: one for each core, from 2 to 16."""
    return min(max(limits.usable_cores(), 2), 16)


def doublings(most: int) -> list[int]:
    """1, 2, 4 and so on, ending with `most`."""
    return [*(2**n for n in range(most.bit_length()) if 2**n < most), most]


def strategies_of(workload: str, *, without: Iterable[str] = ("NEEDS_CUDA",)) -> list[str]:
    """The strategies in a workload's folder, less those that carry one of these flags."""
    return [name for name, s in catalog.strategies(workload).items() if s.flags.isdisjoint(without)]


@dataclass(frozen=True)
class Comparison:
    name: str
    question: str
    workload: str
    baseline: dict[str, Any]
    """Ratios are to the fastest case that has these fields. A list allows any of its values."""
    grid: Callable[[bool], list[Spec]]
    """Called with True for the quick size."""
    by_default: bool = True
    """Whether `loaderbench run` without names includes it."""
    in_quick: bool = True
    """Whether that goes for the quick size too."""
    repeats: int | None = None
    """In place of the size's own number, at the sizes that repeat."""


def benchmark_classes() -> dict[str, Any]:
    """The asv classes in benchmarks/, by the name of their comparison."""
    package = importlib.import_module("loaderbench.benchmarks")
    found = {}
    for info in pkgutil.iter_modules(package.__path__):
        for value in vars(importlib.import_module(f"{package.__name__}.{info.name}")).values():
            if isinstance(getattr(value, "comparison", None), Comparison):
                found[value.comparison.name] = value
    return found


def comparisons() -> dict[str, Comparison]:
    found = {name: cls.comparison for name, cls in benchmark_classes().items()}
    first = [name for name in FIRST if name in found]
    return {name: found[name] for name in [*first, *found]}


def comparison(name: str) -> Comparison:
    known = comparisons()
    if name not in known:
        raise UserError(f"there is no comparison {name!r}: choose from {', '.join(known)}")
    return known[name]
