"""This module groups the stored runs as the pages show them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

from loaderbench import workloads
from loaderbench.common.files import digest
from loaderbench.page import own_run
from loaderbench.recipes import defaults, script
from loaderbench.report import history, names, summary, views
from loaderbench.stored.journal import Journal
from loaderbench.suite import catalog, grid
from loaderbench.workloads.base import Variant

HEADLINES = ("metadata", "drop-in", "train-images", "patches", "tokens", "arrays", "training-loop")
"""These comparisons come first, as most people arrive with their questions."""


class View:
    """A view is the best run of a comparison for one machine, version and size."""

    def __init__(self, journal: Journal) -> None:
        self.journal, self.header = journal, journal.header
        self.machine = self.header.machine.name
        self.version, self.size = views.version_name(self.header), views.size_name(self.header)
        self.tables, self.skipped = [], ""
        for table in summary.tables(journal):
            if all(row.verdict.status == "skipped" for row in table.rows):
                self.skipped = table.rows[0].verdict.reason
            else:
                self.tables.append(table)
        self.warnings = views.warnings_of(journal)

    @cached_property
    def report(self) -> own_run.Report:
        return own_run.of_journal(self.journal)

    @property
    def query(self) -> str:
        """Return the filters that choose this view."""
        return urlencode({"machine": self.machine, "version": self.version, "size": self.size})


def _variant_of(table: summary.Table) -> Variant | None:
    """Return the generated data of a table, or None if it has the user's files."""
    workload = names.workload_of(table)
    if not (workload and table.header and table.header.data == "generated"):
        return None
    return workload.variants.get(table.rows[0].case.settings.variant)


def heading_of(table: summary.Table) -> str:
    """Return a table's heading, which names its data in the words of its users."""
    if not (variant := _variant_of(table)):
        return names.heading(table)
    name = table.rows[0].case.settings.variant
    return f"{variant.title}: {table.title.removeprefix(f'{name}, ')}"


def layout_of(table: summary.Table) -> str:
    """Return the shapes that a table measured, or '' if its run has chosen others."""
    variant, settings = _variant_of(table), table.rows[0].case.settings
    is_usual = variant and not settings.patch and settings.items >= min(variant.items.values())
    return variant.layout if variant and is_usual else ""


@dataclass
class Topic:
    name: str
    journals: list[Journal]
    """These are the comparison's stored runs, the best first."""

    def __post_init__(self) -> None:
        header = self.journals[0].header
        self.question = header.question
        self.is_own = bool(header.functions)
        self.comparison = None if self.is_own else grid.comparisons().get(self.name)
        plain = re.fullmatch(r"[a-z0-9-]+|[a-z0-9_-]+\.py", self.name)
        self.slug = self.name if plain else digest(self.name)
        best: dict[tuple[str, ...], View] = {}
        for view in map(View, self.journals):
            best.setdefault((view.machine, view.version, view.size), view)
        self.views = list(best.values())
        self.history = history.series(self.journals)
        used = {case.strategy for journal in self.journals for case in journal.header.cases}
        known = catalog.strategies(header.workload) if header.workload else {}
        self.strategies = [strategy for strategy in known.values() if strategy.name in used]

    @property
    def words(self) -> str:
        """Return the problem or the kind of data with which people arrive, or ''."""
        return self.comparison.symptom or self.comparison.kind_of_data if self.comparison else ""

    def script_of(self, table: summary.Table, row: summary.Row) -> str:
        strategy = catalog.strategies(table.workload)[row.case.strategy]
        reading = table.header.reading if table.header else None
        return script.script(workloads.get(table.workload), strategy, row.case.settings, reading)

    def scripts(self) -> Iterator[tuple[catalog.Strategy, str]]:
        """Yield each strategy that ran, with its script at its fastest settings."""
        measured = defaults.fastest_measured(self.journals)
        for strategy in self.strategies:
            workload = workloads.get(self.journals[0].header.workload)
            found = measured.get(strategy.name)
            settings = found[0] if found else defaults.unmeasured(workload, strategy)
            yield strategy, script.script_or_source(workload, strategy, settings)


def _best_first(journals: list[Journal]) -> list[Journal]:
    """Sort a comparison's runs. Of a user's functions the latest is best, as their code changes."""
    if journals[0].header.functions:
        return sorted(journals, key=lambda journal: journal.header.started, reverse=True)
    return sorted(journals, key=views.run_priority, reverse=True)


def topics_of(journals: list[Journal]) -> list[Topic]:
    runs: dict[str, list[Journal]] = {}
    for journal in journals:
        runs.setdefault(journal.header.comparison, []).append(journal)
    order = dict.fromkeys([*HEADLINES, *grid.comparisons(), *sorted(runs)])
    topics = [Topic(name, _best_first(runs[name])) for name in order if name in runs]
    return sorted(topics, key=lambda topic: not views.run_priority(topic.journals[0])[0])


def users_runs(topics: list[Topic]) -> list[tuple[Topic, View]]:
    """Return each topic's latest view of the user's own code or files, the latest first."""
    found = [(topic, view) for topic in topics for view in topic.views]
    found.sort(key=lambda pair: pair[1].header.started, reverse=True)
    latest: dict[str, tuple[Topic, View]] = {}
    for topic, view in found:
        if view.header.data != "generated" and (view.tables or topic.is_own):
            latest.setdefault(topic.name, (topic, view))
    return list(latest.values())


def reversals(topics: list[Topic]) -> list[tuple[Topic, history.Reversal]]:
    return [(t, one) for t in topics for one in history.version_reversals(t.history)[:1]]
