"""This module tells stored runs apart, and chooses the best of several."""

import re
from collections.abc import Iterable
from pathlib import Path

from loaderbench.common.errors import UserError
from loaderbench.common.files import digest
from loaderbench.stored.journal import Journal, read_journals
from loaderbench.stored.schema import METHOD_VERSION, Header

NAMES = {"torch": "torch", "numpy": "NumPy", "pillow": "Pillow", "python": "Python"}
SIZE_RANK = {"quick": 0, "standard": 1, "full": 2}
MOST_BUSY = 0.1
OLDER_METHOD = (
    "This run used smaller batches than the command does today, and no alternating slices, so its "
    "ranges are wide and its ratios may not hold at batch 64."
)


def shipped_results() -> Path:
    """Return the folder of the project's own results, in the installed package or the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "results" if (package / "results").is_dir() else package.parents[1] / "results"


def load(folder: Path, *, with_trials: bool = True) -> tuple[list[Journal], list[str]]:
    """Return the journals that hold a trial, and a line for each unreadable file.

    Without `with_trials`, every journal is returned, with only its header.
    """
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder of results")
    journals, skipped = read_journals(folder, with_trials=with_trials)
    return [journal for journal in journals if journal.trials or not with_trials], skipped


def version_name(header: Header, libraries: Iterable[str] = NAMES) -> str:
    return ", ".join(
        f"{NAMES[key]} {header.versions[key]}" for key in libraries if key in header.versions
    )


def commit_name(header: Header) -> str:
    """Return the short name of the run's commit, or '' if it was made outside a repository.

    A user's working tree with changes gets another name, as it is a point of its own in their
    history.
    """
    if not header.commit.strip("0"):
        return ""
    return header.commit[:8] + (" with changes" if header.dirty and header.functions else "")


def origin(header: Header) -> str:
    """Return a sentence that says when a run was made, and how thoroughly."""
    trials = "1 trial" if header.repeats == 1 else f"{header.repeats} trials"
    commit = f", at commit {name}" if (name := commit_name(header)) else ""
    return f"This {header.size} run of {header.started[:10]} has {trials} of each case{commit}."


def warnings_of(journal: Journal) -> list[str]:
    """Return the warnings about a whole run. Each of its tables has its own too."""
    warnings, has_run = [], any(trial.status != "skipped" for trial in journal.trials)
    if has_run and method_version(journal.header) < METHOD_VERSION:
        warnings.append(OLDER_METHOD)
    if journal.trials_left:
        warnings.append(f"This run stopped with {journal.trials_left} trials to go.")
    return warnings


def changed_libraries(before: Header, after: Header) -> list[str]:
    return [key for key in NAMES if before.versions.get(key) != after.versions.get(key)]


def version_order(header: Header) -> list[list[int]]:
    return [[int(n) for n in re.findall(r"\d+", header.versions.get(key, ""))] for key in NAMES]


def method_version(header: Header) -> int:
    return int(header.definition.rpartition(".")[2])


def size_name(header: Header) -> str:
    """Return a name for the run's size, which only runs of the same grid and data share."""
    if not header.custom:
        return header.size
    kind = "custom" if header.data == "generated" else "own data"
    return f"{header.size}, {kind} {digest([[c.label for c in header.cases], header.data], 4)}"


def was_busy(journal: Journal) -> bool:
    """Tell whether other work on the machine disturbed more than a tenth of the run's trials."""
    ran = [trial for trial in journal.trials if trial.status == "ok"]
    return sum(bool(trial.warnings) for trial in ran) > MOST_BUSY * len(ran)


def run_priority(journal: Journal) -> tuple[object, ...]:
    """Return a sort key that is higher for the run that answers its question better."""
    header = journal.header
    return (
        any(trial.status == "ok" for trial in journal.trials),
        not header.custom,
        not journal.trials_left,
        SIZE_RANK.get(header.size, 0),
        version_order(header),
        header.started,
    )
