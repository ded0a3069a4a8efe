"""This module compares two stored runs, case by case."""

import itertools
import math
import shlex
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from loaderbench.common.errors import UserError
from loaderbench.common.units import MIB
from loaderbench.report import stats, summary, views
from loaderbench.report.paired import PairedNoise
from loaderbench.report.summary import Row
from loaderbench.stored.journal import Journal, read_journal
from loaderbench.stored.schema import Case, Header

Verdict = Literal["changed", "unchanged", "inconclusive"]
LEAST_REPEATS = 5
"""With this many repeats, the two sides of one case can measure their own noise."""


def _has(header: Header, term: str) -> bool:
    library, equals, version = term.partition("=")
    if equals:
        found = header.versions.get(library.lower(), "").partition("+")[0]
        return f"{found}.".startswith(f"{version.lstrip('=')}.")
    if term in (header.machine.name, header.size, header.comparison):
        return True
    return len(term) >= 4 and (header.run.startswith(term) or header.commit.startswith(term))


def select(selector: str, results: Path) -> tuple[list[Journal], list[str]]:
    """Return the journals that a selector matches, and a line for each unreadable file.

    A selector is a path, or terms joined by commas: a run, machine, commit, size, comparison or
    version such as numpy=1.22.
    """
    path = Path(selector)
    if path.is_file():
        return [read_journal(path)], []
    if path.is_dir() and any(path.rglob("*.jsonl")):
        journals, skipped = views.load(path)
    else:
        journals, skipped = views.load(results)
        terms = [term.strip() for term in selector.split(",")]
        journals = [j for j in journals if all(_has(j.header, term) for term in terms)]
    if not journals:
        raise UserError("\n".join([f"{selector}: no readable stored run matches this", *skipped]))
    return journals, skipped


def obstacle(first: Header, second: Header) -> str:
    """Return why two runs of a comparison did different work, or ''."""
    if first.definition != second.definition:
        return f"their workload definitions differ ({first.definition} and {second.definition})"
    if first.data != second.data:
        return f"they ran on different data ({first.data} and {second.data})"
    if not set(first.cases) & set(second.cases):
        return (
            f"no case has the same settings and number of items in both ({first.size} on "
            f"{first.machine.cores} cores and {second.size} on {second.machine.cores} cores)"
        )
    return ""


def pair_up(before: list[Journal], after: list[Journal]) -> list[tuple[Journal, Journal]]:
    """Return the best two runs of equal work for each comparison that both sides ran."""
    pairs = []
    for name in dict.fromkeys(journal.header.comparison for journal in after):
        sides = ([j for j in side if j.header.comparison == name] for side in (before, after))
        ranked = (sorted(side, key=views.run_priority, reverse=True) for side in sides)
        options = sorted(itertools.product(*ranked), key=lambda pair: pair[0].path == pair[1].path)
        fitting = [(a, b) for a, b in options if not obstacle(a.header, b.header)]
        if options and not fitting:
            why = obstacle(options[0][0].header, options[0][1].header)
            raise UserError(f"cannot compare the two runs of {name}: {why}")
        pairs += fitting[:1]
    if not pairs:
        raise UserError("cannot compare: the two sides have no comparison in common")
    return pairs


def _device_peaks(row: Row) -> list[int]:
    peaks = [trial.device_bytes for trial in row.trials if trial.device_bytes is not None]
    return peaks if row.ok else []


@dataclass(frozen=True)
class Change:
    before: Row
    after: Row
    speed: stats.Estimate | None
    """This is the speed after over the speed before, if both are ok. `memory` is such a ratio."""
    memory: float | None
    drift: float | None = None
    """This is the machine's own speed, after over before, if `speed` was corrected for it."""

    @property
    def same_meter(self) -> bool:
        return self.before.verdict.memory_method == self.after.verdict.memory_method

    @property
    def memory_differs(self) -> bool:
        return self.same_meter and self.before.peak_differs(self.after)

    @property
    def device_memory(self) -> float | None:
        """Return the GPU memory after over before, if one method measured both and they differ."""
        before, after = _device_peaks(self.before), _device_peaks(self.after)
        same_method = self.before.verdict.device_method == self.after.verdict.device_method
        if not (before and after and same_method and stats.peaks_differ(before, after)):
            return None
        return statistics.median(after) / max(MIB, statistics.median(before))

    @property
    def broken(self) -> bool:
        """Tell whether the case is now wrong or fails, which is no pass whatever it was before."""
        return self.after.verdict.status not in ("ok", "skipped")

    @property
    def marks(self) -> list[str]:
        """Return a word or phrase for each significant change, such as "slower"."""
        if not self.speed or not self.memory:
            old, new = self.before.verdict.status, self.after.verdict.status
            if old != new:
                return [f"{old}, now {new}"]
            return [f"still {new}"] if self.broken else []
        marks = []
        if self.speed.differs_from_one:
            marks.append("faster" if self.speed.value > 1 else "slower")
        if self.memory_differs:
            marks.append("larger" if self.memory > 1 else "leaner")
        if self.device_memory is not None:
            marks.append("larger on the GPU" if self.device_memory > 1 else "leaner on the GPU")
        return marks

    def regressed(self, threshold: float) -> bool:
        if not self.speed or not self.memory:
            return self.broken
        slower = self.speed.differs_from_one and self.speed.value < 1 - threshold
        larger = self.memory_differs and self.memory > 1 + threshold
        return slower or larger or (self.device_memory or 1) > 1 + threshold

    def verdict(self, threshold: float) -> Verdict:
        """Say whether the case has changed by more than `threshold`.

        It is unchanged only if both speed and memory would have shown a change of that size.
        """
        if not self.speed or not self.memory:
            statuses = {self.before.verdict.status, self.after.verdict.status}
            return "changed" if len(statuses) == 2 and "skipped" not in statuses else "inconclusive"

        def within(ratio: float) -> bool:
            return 1 - threshold <= ratio <= 1 + threshold

        if self.speed.differs_from_one and not within(self.speed.value):
            return "changed"
        if self.memory_differs and not within(self.memory):
            return "changed"
        if self.device_memory is not None and not within(self.device_memory):
            return "changed"
        memory_seen = self.same_meter and within(self.memory)
        speed_seen = within(self.speed.low) and within(self.speed.high)
        return "unchanged" if memory_seen and speed_seen else "inconclusive"

    def repeats_to_settle(self, threshold: float) -> int | None:
        """Return the repeats that each side needs at this noise, or None if none would do."""
        if not self.speed or not self.same_meter:
            return None
        # A range must either clear 1, or fit between the estimate and the threshold.
        distance, limit = abs(math.log(self.speed.value)), math.log1p(threshold)
        wanted = distance if distance > limit else max(limit - distance, limit / 4, 0.01)
        now = min(len(self.before.trials), len(self.after.trials))
        needed = math.ceil(now * (math.log(self.speed.high / self.speed.value) / wanted) ** 2)
        return max(needed, now + 2, LEAST_REPEATS)


def settling_command(header: Header, case: Case, repeats: int) -> str:
    """Return the command that runs one case again, with each setting that any label names."""
    if target := header.functions.get(case.strategy):
        sets = (f"--set={word}" for word in [*case.label.split()[1:], f"repeats={repeats}"])
        return shlex.join(["loaderbench", "run", target, "--size", header.size, *sets])
    words = ["loaderbench", "run", header.comparison, "--size", header.size]
    named = {word.partition("=")[0] for one in header.cases for word in one.label.split()[1:]}
    if header.data != "generated":
        named = (named | {"items"}) - {"variant"}
    assignments = [f"strategy={case.strategy}"]
    assignments += [
        f"{name}={str(value).lower()}"
        for name, value in vars(case.settings).items()
        if name in named and value is not None
    ]
    if header.data != "generated":
        words += ["--data", "YOUR_FILES"]
    for assignment in [*assignments, f"repeats={repeats}"]:
        words += ["--set", assignment]
    return shlex.join(words)


def _paces(row: Row) -> list[float]:
    """Return the machine's speed beside each trial, if that was measured beside them all."""
    paces = [trial.figure("pace") or 0 for trial in row.trials]
    return paces if row.ok and all(paces) else []


def _paced_speeds(row: Row) -> list[float]:
    return [speed / pace for speed, pace in zip(row.speeds, _paces(row), strict=False)]


def _same_pace_probe(first: Header, second: Header) -> bool:
    """Tell whether the speeds of two runs can be corrected for the machine's drift.

    Another machine's speed is part of the answer, and another Python may bring another zlib.
    """
    same_python = first.versions.get("python") == second.versions.get("python")
    return first.machine.name == second.machine.name and same_python


def changes(before: Journal, after: Journal) -> list[Change]:
    old, new = ({r.case: r for t in summary.tables(j) for r in t.rows} for j in (before, after))
    rows = [*old.values(), *new.values()]
    noise, paced_noise = stats.Noise(r.speeds for r in rows), stats.Noise(map(_paced_speeds, rows))

    def change(a: Row, b: Row) -> Change:
        if not (a.ok and b.ok):
            return Change(a, b, None, None)
        if a.trials != b.trials and a.speeds_by_group.keys() & b.speeds_by_group.keys():
            sides = b.speeds_by_group, a.speeds_by_group  # they took turns in one run
            return Change(a, b, PairedNoise(sides).ratio(*sides), b.peak / a.peak)
        if not (_paces(a) and _paces(b) and _same_pace_probe(before.header, after.header)):
            return Change(a, b, noise.ratio(b.speeds, a.speeds), b.peak / a.peak)
        speed = paced_noise.ratio(_paced_speeds(b), _paced_speeds(a))
        drift = statistics.geometric_mean(_paces(b)) / statistics.geometric_mean(_paces(a))
        return Change(a, b, speed, b.peak / a.peak, drift)

    return [change(old[case], row) for case, row in new.items() if case in old]
