"""This module checks and times the user's functions against the first, for `run FILE.py`."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from loaderbench.contract.overrides import SIZES
from loaderbench.own import checkout
from loaderbench.own.checking import Checks, Entrant
from loaderbench.own.functions import find
from loaderbench.own.grid import Grid, run_options
from loaderbench.stored import pictures
from loaderbench.stored.journal import Journal, new_journal, new_stamp
from loaderbench.stored.schema import FORMAT_VERSION, METHOD_VERSION, Header
from loaderbench.supervisor.heat import run_together
from loaderbench.supervisor.session import Bounds
from loaderbench.system import machine
from loaderbench.system.keeper import kept_folder


@dataclass
class Job:
    """A job holds what `loaderbench run FILE.py` was asked to do."""

    targets: list[str]
    size: str
    assignments: list[str]
    tolerances: dict[str, float]
    ram: int | None
    results: Path
    tell: Callable[[str], None]
    deadline: float
    journals: list[Journal] = field(default_factory=list)
    """The journals fill up as the work goes on, so that an interrupted run can show what it has."""

    def bounds(self) -> Bounds:
        size, chosen = SIZES[self.size], run_options(self.assignments)
        seconds = chosen.get("seconds", size.least_seconds)
        return Bounds(seconds, chosen.get("timeout", size.timeout), self.ram)

    def repeats(self, least: int = 1) -> int:
        usual = max(least, SIZES[self.size].repeats)
        return int(run_options(self.assignments).get("repeats", usual))

    def open_journal(
        self, checks: Checks, entrants: list[Entrant], revision: checkout.Revision, repeats: int
    ) -> Journal:
        functions = checks.grid.functions
        files = dict.fromkeys(Path(function.source.file).name for function in functions)
        baseline = (checks.references or entrants)[0].case.strategy
        notes = list(checks.notes)
        if baseline != entrants[0].case.strategy:
            notes.insert(
                0, f"{entrants[0].case.strategy} does not work, so {baseline} is the baseline."
            )
        header = Header(
            format_version=FORMAT_VERSION,
            run=f"{new_stamp()}-{self.size}-{revision.commit[:8]}",
            started=datetime.now(timezone.utc).isoformat(timespec="milliseconds"),
            comparison="+".join(files)[:200],
            question=f"Which loader of {' and '.join(files)} is fastest, and still right?",
            workload="",
            definition=f"functions-1.{METHOD_VERSION}",
            size=self.size,
            custom=bool(checks.grid.settings or checks.grid.texts or self.ram),
            data="yours",
            repeats=repeats,
            baseline={"strategy": baseline},
            ceilings=[],
            cases=[entrant.case for entrant in entrants],
            machine=machine.measured(),
            versions=machine.versions(),
            commit=revision.commit,
            dirty=revision.dirty,
            notes=notes,
            functions={function.strategy: function.target for function in functions},
        )
        self.journals.append(journal := new_journal(self.results, header))
        for entrant in entrants:
            if not entrant.is_sound:
                journal.append(entrant.failure())
            if entrant.picture:
                path = pictures.store(journal, entrant.case.label, entrant.picture)
                self.tell(f"{entrant.case.label} is drawn below its reference in {path}")
        return journal


def compare(job: Job) -> None:
    bounds, entrants = job.bounds(), []
    grid = Grid.of(job.assignments, find(job.targets, bounds)[0])
    with kept_folder() as folder:
        checks = Checks(grid, folder, bounds, job.tolerances, job.tell)
        for function in grid.functions:
            for entrant in checks.entrants_of(function):
                if verdict := checks.place(entrant):
                    entrant.accept(verdict)
                if entrant not in checks.references:
                    entrant.forget_samples()
                entrants.append(entrant)
        checks.require_all_options_used()
    revision = checkout.working_revision([Path(one.source.file) for one in grid.functions])
    journal = job.open_journal(checks, entrants, revision, job.repeats())
    by_label = {entrant.case.label: entrant for entrant in entrants}
    for repeat in range(journal.header.repeats):
        due = [entrant for entrant in entrants if journal.remaining(entrant.case.label)]
        random.Random(repeat).shuffle(due)
        for table in dict.fromkeys(entrant.case.table for entrant in due):
            entries = [one.entry(one.case.label) for one in due if one.case.table == table]
            job.tell(f"Timing {len(entries)} cases, trial {repeat + 1} of {journal.header.repeats}")
            for trial in run_together(entries, repeat, bounds, deadline=job.deadline):
                journal.append(by_label[trial.label].stamped(trial))
