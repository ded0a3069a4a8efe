"""This module groups the stored runs as the pages show them."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass

from loaderbench import workloads
from loaderbench.common.files import digest
from loaderbench.recipes import defaults, script
from loaderbench.report import history, summary, views
from loaderbench.report.answer import Answer, answer_of
from loaderbench.stored import pictures
from loaderbench.stored.journal import Journal
from loaderbench.stored.schema import METHOD_VERSION
from loaderbench.suite import catalog, grid

HEADLINES = ("drop-in", "metadata", "train-images", "arrays", "training-loop")
"""The answers of these comparisons change what most people do."""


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
        self.warnings = []
        """These warnings are about the whole run. Each table has its own too."""
        if self.tables and views.method_version(self.header) < METHOD_VERSION:
            self.warnings.append(views.OLDER_METHOD)
        if journal.trials_left:
            self.warnings.append(f"This run stopped with {journal.trials_left} trials to go.")

    def picture(self, row: summary.Row) -> str:
        """Return the data address of a wrong row's picture, or '' if it has none."""
        png = pictures.of_case(self.journal, row.case.label)
        return f"data:image/png;base64,{base64.b64encode(png).decode()}" if png else ""


@dataclass
class Topic:
    name: str
    journals: list[Journal]
    """These are the comparison's stored runs, the best first."""

    def __post_init__(self) -> None:
        header = self.journals[0].header
        self.question = header.question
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


def topics_of(journals: list[Journal]) -> list[Topic]:
    ranked = sorted(journals, key=views.run_priority, reverse=True)
    found = {journal.header.comparison for journal in ranked}
    names = [*(name for name in [*HEADLINES, *grid.comparisons()] if name in found), *sorted(found)]
    topics = [
        Topic(n, [j for j in ranked if j.header.comparison == n]) for n in dict.fromkeys(names)
    ]
    return sorted(topics, key=lambda topic: not views.run_priority(topic.journals[0])[0])


def findings(topics: list[Topic]) -> list[tuple[Topic, Answer]]:
    leading = (topic for topic in topics if topic.name in HEADLINES and topic.views[0].tables)
    answers = ((topic, answer_of(topic.views[0].tables[0])) for topic in leading)
    return [(topic, found) for topic, found in answers if found.effect]


def reversals(topics: list[Topic]) -> list[tuple[Topic, history.Reversal]]:
    return [(t, one) for t in topics for one in history.version_reversals(t.history)[:1]]
