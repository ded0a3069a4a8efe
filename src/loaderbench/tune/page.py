"""This module describes the outcome of a search as a page, for `tune --html`."""

from dataclasses import replace
from datetime import date

from loaderbench.page.own_run import Fault, Report, Section, Steps, Verdict
from loaderbench.system import machine
from loaderbench.tune.outcome import Outcome


def report_of(outcome: Outcome, command: str, hand_over: str) -> Report:
    """Return the page of a search in `command`. `hand_over` says what became of the patch."""
    search, table = outcome.search, replace(outcome.table, warnings=[])
    winner = outcome.rows[outcome.winner] if outcome.winner else None
    sections = [Section("Everything that was tried", table, winner)]
    if outcome.decisive is not outcome.table:
        decisive = replace(outcome.decisive, warnings=[])
        sections.insert(0, Section("Your script, before and after", decisive, outcome.best))
    details = list(filter(None, [*outcome.remarks(), hand_over]))
    failed = (row for row in table.rows if not row.ok)
    return Report(
        title="Is there a faster loader for your code?",
        command=command,
        verdicts=[Verdict(outcome.verdict(), details, is_failure=not outcome.best)],
        machine=machine.measured(),
        versions=machine.versions(),
        origin=(
            f"loaderbench tune searched on {date.today()}. It checks a case only before it "
            "recommends or names it, so the others are unchecked and have no rank."
        ),
        sections=sections,
        faults=[Fault(row, search.checker.pictures.get(row.case, b"")) for row in failed],
        steps=[Steps("your loader", search.steps, search.why_no_steps)],
        warnings=outcome.warnings(),
        code_goes=outcome.where() if outcome.code else "",
        code=outcome.code or "",
    )
