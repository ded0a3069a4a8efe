"""A workload is data, and what a correct epoch of it is. Each is a module with a `WORKLOAD`."""

import functools
import importlib
import pkgutil

from loaderbench.common.errors import UserError
from loaderbench.workloads.base import Workload


@functools.cache
def discover() -> dict[str, Workload]:
    """Return all workloads by name, in the order in which they are shown."""
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    found = [module.WORKLOAD for module in modules if hasattr(module, "WORKLOAD")]
    return {workload.name: workload for workload in sorted(found, key=lambda w: w.order)}


def get(name: str) -> Workload:
    if name not in discover():
        raise UserError(f"there is no workload {name!r}: choose from {', '.join(discover())}")
    return discover()[name]
