"""This module names a case by its strategy's title and PyTorch's names for its settings."""

from typing import TYPE_CHECKING

from loaderbench.contract import About
from loaderbench.contract.settings import TORCHS_NAMES, allocator_assignments
from loaderbench.report.summary import Row, Table

if TYPE_CHECKING:
    from loaderbench.suite.catalog import Strategy
    from loaderbench.workloads.base import Workload

ALLOCATORS = {
    "thresholds": "raised malloc thresholds",
    "torch-huge": "torch's huge pages",
    "glibc-huge": "malloc's huge pages",
    "jemalloc": "jemalloc",
}
KIT_NAMES = ("the kit", "sharedlist", "loaderbench.kit")
THE_KIT = (
    "The kit is `loaderbench.kit`, our small library of parts for loaders, such as a faster "
    "`DataLoader` and `SharedList`. It comes with either package of loaderbench."
)


def workload_of(table: Table) -> "Workload | None":
    """Return the table's workload, or None for a table of the user's functions.

    Such a table is also shown where the suite is not installed.
    """
    if not table.workload:
        return None
    from loaderbench import workloads

    return workloads.discover().get(table.workload)


def strategy_of(table: Table, row: Row) -> "Strategy | None":
    if not table.workload:
        return None
    from loaderbench.suite import catalog

    return catalog.strategies(table.workload).get(row.case.strategy)


def about(table: Table, row: Row) -> About | None:
    strategy = strategy_of(table, row)
    return strategy.about if strategy else None


def is_lossy(table: Table, row: Row) -> bool:
    declared = about(table, row)
    return bool(declared and declared.lossy)


def regroups(table: Table, row: Row) -> bool:
    declared = about(table, row)
    return bool(declared and declared.regroups)


def title(table: Table, row: Row) -> str:
    declared = about(table, row)
    return declared.title if declared else row.case.strategy


def settings(table: Table, row: Row) -> str:
    """Return the row's settings in which the rows of its table differ, by PyTorch's names."""
    declared, words, allocator = about(table, row), [], ""
    on_threads = bool(declared and declared.runs_on == "threads")
    for name, _, value in (word.partition("=") for word in row.name.split() if "=" in word):
        if on_threads and name == "workers":
            words.append(f"{value} threads" if row.case.settings.workers > 1 else "1 thread")
        elif name == "allocator" and value in ALLOCATORS:
            allocator = ALLOCATORS[value]
        else:
            shown = value.capitalize() if value in ("true", "false") else value
            words.append(f"{name if on_threads else TORCHS_NAMES.get(name, name)}={shown}")
    return " and ".join(filter(None, [", ".join(words), allocator]))


def full(table: Table, row: Row) -> str:
    """Return a name for a legend, which no other row of the table has."""
    return ", ".join(filter(None, [title(table, row), settings(table, row)]))


def described(table: Table, row: Row) -> str:
    return " with ".join(filter(None, [f"“{title(table, row)}”", settings(table, row)]))


def heading(table: Table) -> str:
    """Return a table's heading. The title of a user's table begins with its device."""
    if table.workload:
        return table.title
    device, comma, rest = table.title.partition(",")
    return f"On the {'CPU' if device == 'cpu' else 'GPU'}{comma}{rest}"


def terms_in(text: str) -> list[str]:
    """Return a sentence for each term of ours that `text` uses, and a newcomer cannot know."""
    sentences = [THE_KIT] if any(name in text.lower() for name in KIT_NAMES) else []
    for allocator, words in ALLOCATORS.items():
        if words in text and (assignments := allocator_assignments(allocator)):
            sentences.append(
                f"“{words.capitalize()}” means that Python was started with `{assignments}`, which "
                "saves page faults. The usual way is taken at its fastest setting."
            )
    return sentences
