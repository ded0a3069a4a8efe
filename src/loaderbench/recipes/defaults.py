"""This module picks the settings with which a recipe is shown when nobody has chosen any."""

from collections.abc import Iterable
from dataclasses import replace

from loaderbench.contract import Settings
from loaderbench.report import summary, views
from loaderbench.stored.journal import Journal
from loaderbench.suite import grid
from loaderbench.suite.catalog import Strategy
from loaderbench.workloads.base import Workload


def fastest_measured(journals: Iterable[Journal]) -> dict[str, tuple[Settings, int]]:
    """Return each strategy's settings in the best run that has it, and that machine's cores."""
    found: dict[str, tuple[Settings, int]] = {}

    def priority(journal: Journal) -> tuple[object, ...]:
        return journal.header.comparison == journal.header.workload, views.run_priority(journal)

    for journal in sorted(journals, key=priority, reverse=True):
        for row in (row for table in summary.tables(journal) for row in table.rows):
            settings = row.case.settings
            if row.ok and settings.advisable and settings.cache == "warm":
                found.setdefault(row.case.strategy, (settings, journal.header.machine.cores))
    return found


def unmeasured(workload: Workload, strategy: Strategy) -> Settings:
    return Settings(
        workers=grid.default_workers(),
        batch_size=next(iter(workload.variants.values())).batch_size["full"],
        device="cuda" if "NEEDS_CUDA" in strategy.flags else "cpu",
    )


def for_this_machine(workload: Workload, strategy: Strategy) -> Settings:
    """Return a strategy's fastest shipped settings, with the workers scaled to the cores here."""
    journals = views.load(views.shipped_results())[0]
    measured = fastest_measured(j for j in journals if j.header.workload == workload.name)
    if strategy.name not in measured:
        return unmeasured(workload, strategy)
    settings, cores = measured[strategy.name]
    scaled = settings.workers * grid.default_workers() / grid.default_workers(cores)
    return replace(settings, workers=max(1, round(scaled))) if settings.workers else settings
