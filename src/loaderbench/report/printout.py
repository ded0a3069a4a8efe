"""This module shows a run's tables, answers and warnings, in a terminal or as JSON."""

from dataclasses import asdict
from typing import Any

from rich.console import Console

from loaderbench.report import names, summary
from loaderbench.report.answer import answer_of
from loaderbench.report.rows import fields_of
from loaderbench.report.terminal import say
from loaderbench.report.text_table import show_rows
from loaderbench.stored.journal import Journal

MOST_NOTES = 25


def show(out: Console, journal: Journal) -> None:
    header, tables = journal.header, summary.tables(journal)
    say(out, f"\n{header.comparison}: {header.question}", "bold underline")
    for note in header.notes[:MOST_NOTES]:
        say(out, note)
    if len(header.notes) > MOST_NOTES:
        say(
            out,
            f"{len(header.notes) - MOST_NOTES} more are listed in the stored run and in --json.",
        )
    verdicts = {(trial.status, trial.reason) for trial in journal.trials}
    if len(verdicts) == 1 and journal.trials[0].status == "skipped":
        say(out, f"All {len(journal.trials)} cases skipped: {journal.trials[0].reason}", "yellow")
        return
    for table in tables:
        say(out, f"\n{names.heading(table)}", "italic")
        show_rows(out, table)
        found = answer_of(table)
        say(out, found.advice, "bold green")
        for line in (found.limits, found.others, found.command and f"The code: {found.command}"):
            if line:
                say(out, line)
        for warning in table.warnings:
            say(out, warning, "yellow")


def fields_of_run(journals: list[Journal]) -> dict[str, Any]:
    """Return the fields that `run --json` writes."""
    pairs = [(journal.header, table) for journal in journals for table in summary.tables(journal)]
    answered = [(header, table, answer_of(table)) for header, table in pairs]
    header = journals[0].header
    return {
        "run": header.run,
        "size": header.size,
        "complete": not any(journal.trials_left for journal in journals),
        "machine": asdict(header.machine),
        "versions": header.versions,
        "notes": list(dict.fromkeys(n for j in journals for n in j.header.notes)),
        "warnings": [f"{w} ({h.comparison}: {t.title})" for h, t in pairs for w in t.warnings],
        "answers": [
            {
                "comparison": h.comparison,
                "table": t.title,
                "answer": found.text,
                "recipe_command": found.command,
                "warnings": t.warnings,
            }
            for h, t, found in answered
        ],
        "rows": [fields_of(h.comparison, t, row) for h, t in pairs for row in t.rows],
    }
