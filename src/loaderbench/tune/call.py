"""This module writes the DataLoader call that `tune` recommends."""

from typing import Any

from loaderbench.stored.schema import Case
from loaderbench.tune.standings import KIT


def call_of(case: Case, found: dict[str, Any]) -> str:
    """Return the code that builds a case's loader. `found` describes the user's own."""
    settings = case.settings
    arguments = ["dataset", *found["call"], f"num_workers={settings.workers}"]
    if settings.workers:
        arguments += [
            f"prefetch_factor={settings.prefetch}",
            f"persistent_workers={settings.persistent}",
            f"multiprocessing_context={settings.start_method!r}",
        ]
    if settings.device == "cuda":
        arguments.append(f"pin_memory={settings.pin}")
    call = f"{found.get('kind', 'DataLoader')}({', '.join(arguments)})"
    return f"from loaderbench.kit import DataLoader\n{call}" if case.strategy == KIT else call
