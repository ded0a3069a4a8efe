"""What a cause is. Each is one module in `causes/`, which is found by its `CAUSE`."""

import functools
import importlib
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # a cause's probe imports this module in the user's process
    from loaderbench.doctor.evidence import Evidence

Severity = Literal["problem", "info"]
PACKAGE = "loaderbench.doctor.causes"


@dataclass(frozen=True)
class Sighting:
    where: str
    evidence: str
    severity: Severity = "problem"
    growth_of: int | None = None
    """The process whose growth it explains."""
    last_resort: bool = False
    """Whether it is dropped if another sighting, which is not one too, explains that growth."""
    fix: str = ""
    """With the script's own names and numbers. Without one, the cause's is shown."""
    bytes_per_s: float = 0
    """Of a container that was still growing, in one process."""
    more_bytes: float | None = None
    """Where the growth has a known end, the most that is still to come in the whole tree."""
    also_of: frozenset[int] = frozenset()
    """Other processes, whose growth is only a side effect of it."""


@dataclass(frozen=True)
class Cause:
    id: str
    """It is public, and never changes."""
    symptom: str
    mechanism: str
    remedy: str
    """In a few words, for the docs. `fix` is the code to paste."""
    fix: str
    detect: Callable[["Evidence"], Iterable[Sighting]]
    comparison: str = ""
    """The comparison that measures it."""
    follows_from: tuple[str, ...] = ()
    """The causes of which it can be a mere symptom. A problem of one of those hides it."""


@functools.cache
def causes() -> dict[str, Cause]:
    modules = pkgutil.iter_modules(importlib.import_module(PACKAGE).__path__, f"{PACKAGE}.")
    found = (importlib.import_module(module.name).CAUSE for module in modules)
    return {cause.id: cause for cause in found}


def docs_table() -> str:
    """The table in docs/doctor.md, which `make figures` writes."""
    rows = [
        f"| {c.symptom} | `{c.id}`: {c.mechanism} | {c.remedy} | {c.comparison} |"
        for c in causes().values()
    ]
    return "\n".join(["| Symptom | Cause | Fix | Comparison |", "|---|---|---|---|", *rows])


if __name__ == "__main__":
    page = Path(sys.argv[1])
    text = re.sub(r"\| Symptom \|.*(\n\|.*)*", lambda _: docs_table(), page.read_text("utf-8"))
    page.write_text(text, "utf-8")
