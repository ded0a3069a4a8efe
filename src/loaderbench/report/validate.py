"""This module checks what stored results must satisfy before they are published."""

import re
from collections.abc import Iterator
from pathlib import Path

from loaderbench.report import views
from loaderbench.stored.journal import Journal, journal_path_in
from loaderbench.suite.asv_plugin import damage

ABSOLUTE_PATH = re.compile(r"(?<![\w.)/])(/(?!dev/shm)[\w.-]+/[\w.-]+|[A-Za-z]:\\\\\w)")


def _journal_problems(results: Path, journal: Journal) -> Iterator[str]:
    header = journal.header
    if journal.path != journal_path_in(results, header.machine.name, header.run, header.comparison):
        yield "its place does not match the machine, run and comparison that it names"
    if journal.trials_left:
        yield f"{journal.trials_left} trials are missing: finish with `loaderbench run --resume`"
    if header.dirty:
        yield "it was run with uncommitted changes to loaderbench"
    if header.data != "generated":
        yield "it ran on private data, which nobody else can rerun"
    if not {"python", "torch", "numpy"} <= set(header.versions):
        yield "it does not name its library versions"
    if not any((results / header.machine.name).glob(f"{header.commit[:8]}-*.json")):
        yield "asv's result file for its commit is missing"
    ran = [trial for trial in journal.trials if trial.status == "ok"]
    if views.was_busy(journal):
        yield "the machine was busy during more than a tenth of its trials"
    devices = {case.label: case.settings.device for case in header.cases}
    for trial in ran:
        if trial.peak_bytes != max((sweep.total for sweep in trial.timeline), default=None):
            yield f"the peak of {trial.label} is not the peak of its timeline"
        if trial.seconds > trial.wall_s:
            yield f"the timed epochs of {trial.label} are longer than its whole trial"
        if devices[trial.label] == "cuda" and not header.machine.gpu:
            yield f"{trial.label} has CUDA figures from a machine with no GPU"


def problems(results: Path) -> tuple[int, list[str]]:
    """Return the number of journals that were read, and a line for each problem."""
    journals, found = views.load(results)
    for journal in journals:
        found += [f"{journal.path}: {text}" for text in _journal_problems(results, journal)]
    found += filter(None, map(damage, sorted([*results.glob("*.json"), *results.glob("*/*.json")])))
    for path in sorted(results.rglob("*.json*")):
        if match := ABSOLUTE_PATH.search(path.read_text(errors="replace")):
            found.append(f"{path}: it holds an absolute path, {match[0]}")
    return len(journals), found
