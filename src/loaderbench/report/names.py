"""This module names a case by its strategy's title and PyTorch's names for its settings."""

from typing import TYPE_CHECKING

from loaderbench.contract import About
from loaderbench.contract.settings import TORCHS_NAMES
from loaderbench.report.summary import Row, Table

if TYPE_CHECKING:
    from loaderbench.suite.catalog import Strategy
    from loaderbench.workloads.base import Workload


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
    declared, words = about(table, row), []
    on_threads = bool(declared and declared.runs_on == "threads")
    for name, _, value in (word.partition("=") for word in row.name.split() if "=" in word):
        if on_threads and name == "workers":
            words.append(f"{value} threads" if row.case.settings.workers > 1 else "1 thread")
        else:
            shown = value.capitalize() if value in ("true", "false") else value
            words.append(f"{name if on_threads else TORCHS_NAMES.get(name, name)}={shown}")
    return ", ".join(words)


def described(table: Table, row: Row) -> str:
    return " with ".join(filter(None, [f"“{title(table, row)}”", settings(table, row)]))
