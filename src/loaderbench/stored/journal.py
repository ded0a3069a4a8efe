"""This module keeps trial records in `<results>/<machine>/runs/<run>/<comparison>.jsonl`.

The first line is a header and each later line is a trial. A line is synced as its trial ends, so
the most that a crash can leave behind is one unfinished last line, which readers ignore.
"""

import functools
import json
import os
import secrets
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from loaderbench.common.errors import UserError
from loaderbench.common.files import write_text
from loaderbench.stored.schema import FORMAT_VERSION, Header, Trial


@functools.cache
def _validator(kind: type) -> Any:
    from pydantic import TypeAdapter  # which loaderbench-lite does without

    return TypeAdapter(kind).validate_python


class Unreadable(UserError):
    """A result file is damaged, or from a newer release."""


def _line(record: Header | Trial) -> str:
    return json.dumps(asdict(record), separators=(",", ":"), allow_nan=False) + "\n"


@dataclass
class Journal:
    """A journal holds the header and the trials of one comparison of one run."""

    path: Path
    header: Header
    trials: list[Trial]

    def append(self, trial: Trial) -> None:
        whole = self.path.read_bytes().rfind(b"\n") + 1
        try:
            with self.path.open("rb+") as file:
                file.truncate(whole)
                file.seek(whole)
                file.write(_line(trial).encode())
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            error.filename = str(self.path)
            raise
        self.trials.append(trial)

    def trials_of(self, label: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.label == label]

    def remaining(self, label: str) -> int:
        """Return how many trials a case still needs. A case that is not ok is not repeated."""
        done = self.trials_of(label)
        is_over = any(trial.status != "ok" for trial in done)
        return 0 if is_over else max(0, self.header.repeats - len(done))

    @property
    def trials_left(self) -> int:
        return sum(self.remaining(case.label) for case in self.header.cases)


def new_stamp() -> str:
    return f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"


def journal_path_in(results: Path, machine: str, run: str, comparison: str) -> Path:
    return results / machine / "runs" / run / f"{comparison}.jsonl"


def new_journal(results: Path, header: Header) -> Journal:
    path = journal_path_in(results, header.machine.name, header.run, header.comparison)
    write_text(path, _line(header))
    return Journal(path, header, [])


def open_journal(results: Path, header: Header) -> Journal:
    """Start the journal, or go on with the one that this run has started."""
    path = journal_path_in(results, header.machine.name, header.run, header.comparison)
    return read_journal(path) if path.exists() else new_journal(results, header)


def read_journal(path: Path, *, with_trials: bool = True) -> Journal:
    number = 1
    try:
        with path.open("rb") as file:
            first, *rest = (file.read() if with_trials else file.readline()).split(b"\n")[:-1]
        version = json.loads(first)["format_version"]
        if version > FORMAT_VERSION:
            raise Unreadable(f"{path}: format {version} is newer than this loaderbench reads")
        journal = Journal(path, _validator(Header)(json.loads(first)), [])
        labels = {case.label for case in journal.header.cases}
        for line in rest:
            number += 1
            trial = _validator(Trial)(json.loads(line))
            if trial.label not in labels or (trial.status == "ok" and not _has_figures(trial)):
                raise ValueError
            journal.trials.append(trial)
    except (ValueError, KeyError, TypeError):
        raise Unreadable(f"{path}: line {number} is damaged") from None
    except OSError as error:
        raise Unreadable(f"{path}: {error.strerror}") from None
    return journal


def _has_figures(trial: Trial) -> bool:
    figures = (trial.samples, trial.seconds, trial.peak_bytes or 0)
    return all(0 < figure < float("inf") for figure in figures)


def read_journals(folder: Path, *, with_trials: bool = True) -> tuple[list[Journal], list[str]]:
    """Return every journal below a folder, oldest first, and a line for each skipped file."""
    journals, skipped = [], []
    for path in sorted(folder.rglob("*.jsonl")):
        try:
            journals.append(read_journal(path, with_trials=with_trials))
        except Unreadable as error:
            skipped.append(str(error))
    return sorted(journals, key=lambda journal: journal.header.started), skipped
