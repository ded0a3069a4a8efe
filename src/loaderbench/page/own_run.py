"""This module describes the page of a user's own loaders, for `--html` and for the site."""

import base64
from dataclasses import dataclass, field
from pathlib import Path

from loaderbench.common.files import digest
from loaderbench.page import rendering
from loaderbench.report import names, summary, views
from loaderbench.report.answer import answer_of
from loaderbench.report.summary import Row, Table
from loaderbench.stored import pictures
from loaderbench.stored.journal import Journal
from loaderbench.stored.schema import Case, Machine
from loaderbench.trial.messages import StepRow


@dataclass(frozen=True)
class Verdict:
    sentence: str
    details: list[str] = field(default_factory=list)
    heading: str = ""
    """The heading names the verdict's table, where a run has several."""
    is_failure: bool = False


@dataclass(frozen=True)
class Fault:
    """A fault is a case that gives other data than its reference, or does not work."""

    row: Row
    png: bytes
    run: str = ""
    """The run's name tells the fault from that of another run on the same page."""

    @property
    def anchor(self) -> str:
        return f"fault-{digest([self.run, self.row.case.label])}"

    @property
    def picture(self) -> str:
        """Return the picture's data address, or '' if there is none."""
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}" if self.png else ""


@dataclass(frozen=True)
class Section:
    """A section is one table with its charts, in which the row `chosen` stands out."""

    heading: str
    table: Table
    chosen: Row | None


@dataclass(frozen=True)
class Steps:
    loader: str
    rows: list[StepRow]
    why_none: str = ""


@dataclass
class Report:
    title: str
    verdicts: list[Verdict]
    machine: Machine
    versions: dict[str, str]
    origin: str
    """This sentence says which run the page is of."""
    sections: list[Section] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    steps: list[Steps] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    command: str = ""
    """This is the user's command, where the page is about one."""
    code_goes: str = ""
    code: str = ""
    """The code is the change to make, and `code_goes` says where."""
    changes: list[list[str]] = field(default_factory=list)
    """These are the cells of a gate's table, with its headings first."""

    @property
    def rows(self) -> list[Row]:
        """Return each case's first row."""
        by_case: dict[Case, Row] = {}
        for row in (row for section in self.sections for row in section.table.rows):
            by_case.setdefault(row.case, row)
        return list(by_case.values())

    def accounts(self) -> dict[str, list[str]]:
        """Return each account of an epoch, with the names of the cases that have it."""
        found: dict[str, list[str]] = {}
        for row in (row for row in self.rows if row.verdict.account):
            found.setdefault(row.verdict.account, []).append(row.name)
        return found

    def write(self, path: Path) -> None:
        rendering.write(path, rendering.TEMPLATES / "own_run.html", report=self)


def _steps_of(row: Row) -> Steps:
    found = row.verdict.found
    return Steps(row.case.strategy, found.get("steps", []), found.get("why_no_steps", ""))


def of_journal(journal: Journal) -> Report:
    """Return the report of a run of the user's functions."""
    header, tables = journal.header, summary.tables(journal)
    verdicts, sections = [], []
    for table in tables:
        found, heading = answer_of(table), names.heading(table) if tables[1:] else ""
        details = list(filter(None, [found.limits, found.others]))
        verdicts.append(Verdict(found.advice, details, heading, is_failure=not table.ranked))
        sections.append(Section(heading, table, found.row))
    rows = [row for table in tables for row in table.rows]
    leading = [row for one in sections for row in (one.table.baseline, one.chosen) if row]
    timed = {one.loader: one for one in map(_steps_of, rows) if one.rows or one.why_none}
    order = dict.fromkeys(row.case.strategy for row in leading + rows)
    return Report(
        title=header.question,
        verdicts=verdicts or [Verdict("No answer: no case was timed.", is_failure=True)],
        sections=sections,
        faults=[
            Fault(row, pictures.of_case(journal, row.case.label), header.run)
            for row in rows
            if not row.ok
        ],
        steps=[timed[name] for name in order if name in timed],
        machine=header.machine,
        versions=header.versions,
        origin=views.origin(header),
        warnings=[*views.warnings_of(journal), *header.notes],
    )
