"""This module defines a cause. Each cause is a module in `causes/`, found by its `CAUSE`."""

import functools
import importlib
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .severity import Severity

if TYPE_CHECKING:  # a cause's probe imports this module in the user's process
    from loaderbench.doctor.evidence import Evidence

PACKAGE = "loaderbench.doctor.causes"


@dataclass(frozen=True)
class Sighting:
    where: str
    evidence: str
    severity: Severity = "problem"
    growth_of: int | None = None
    """`growth_of` is the pid of the process whose growth the sighting explains."""
    last_resort: bool = False
    """A last resort is dropped if a sighting that is no last resort explains the same growth."""
    fix: str = ""
    """This fix uses the script's own names and numbers. If it is empty, the cause's is shown."""
    bytes_per_s: float = 0
    """A container that was still growing gained this many bytes a second, in one process."""
    more_bytes: float | None = None
    """If the growth has a known end, the process tree will gain at most this many more bytes."""
    also_of: frozenset[int] = frozenset()
    """`also_of` holds the pids of other processes, which grow only as a side effect of this."""


@dataclass(frozen=True)
class Cause:
    id: str
    """The id is public, and never changes."""
    symptom: str
    mechanism: str
    remedy: str
    """The remedy is a few words for the docs, while `fix` is the code to paste."""
    fix: str
    detect: Callable[["Evidence"], Iterable[Sighting]]
    comparison: str = ""
    """`comparison` names the comparison that measures the cause."""
    follows_from: tuple[str, ...] = ()
    """This cause can be a mere symptom of these causes, so a problem with one of them hides it."""


@functools.cache
def causes() -> dict[str, Cause]:
    modules = pkgutil.iter_modules(importlib.import_module(PACKAGE).__path__, f"{PACKAGE}.")
    found = (importlib.import_module(module.name).CAUSE for module in modules)
    return {cause.id: cause for cause in found}


def docs_table() -> str:
    """Return the table of causes in docs/doctor.md, which `make figures` writes."""
    rows = [
        f"| {c.symptom} | `{c.id}`: {c.mechanism} | {c.remedy} | {c.comparison} |"
        for c in causes().values()
    ]
    return "\n".join(["| Symptom | Cause | Fix | Comparison |", "|---|---|---|---|", *rows])


if __name__ == "__main__":
    page = Path(sys.argv[1])
    text = re.sub(r"\| Symptom \|.*(\n\|.*)*", lambda _: docs_table(), page.read_text("utf-8"))
    page.write_text(text, "utf-8")
