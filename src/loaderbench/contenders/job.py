"""This module holds what `loaderbench run FILE.py` was asked to do, and opens its journals."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from loaderbench.contenders import checkout
from loaderbench.contenders.checking import Checks, Contender
from loaderbench.contenders.grid import run_options
from loaderbench.contract.overrides import SIZES, split_assignment
from loaderbench.stored import pictures
from loaderbench.stored.journal import Journal, new_journal, new_stamp
from loaderbench.stored.schema import FORMAT_VERSION, METHOD_VERSION, Header
from loaderbench.supervisor.session import Bounds
from loaderbench.system import machine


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

    @property
    def has_ranks(self) -> bool:
        return any(split_assignment(one)[0] == "ranks" for one in self.assignments)

    def repeats(self, least: int = 1) -> int:
        usual = max(least, SIZES[self.size].repeats)
        return int(run_options(self.assignments).get("repeats", usual))

    def open_journal(
        self, checks: Checks, contenders: list[Contender], revision: checkout.Revision, repeats: int
    ) -> Journal:
        functions = checks.grid.functions
        files = dict.fromkeys(Path(function.source.file).name for function in functions)
        baseline = (checks.references or contenders)[0].case.strategy
        notes = list(checks.notes)
        if baseline != contenders[0].case.strategy:
            notes.insert(
                0, f"{contenders[0].case.strategy} does not work, so {baseline} is the baseline."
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
            cases=[contender.case for contender in contenders],
            machine=machine.measured(),
            versions=machine.versions(),
            commit=revision.commit,
            dirty=revision.dirty,
            notes=notes,
            functions={function.strategy: function.target for function in functions},
        )
        self.journals.append(journal := new_journal(self.results, header))
        for contender in contenders:
            if not contender.is_sound:
                journal.append(contender.failure())
            if contender.picture:
                path = pictures.store(journal, contender.case.label, contender.picture)
                self.tell(f"{contender.case.label} is drawn below its reference in {path}")
        return journal
