"""This module says what a search has found: in sentences, in a table of steps, and as JSON."""

import shlex
from collections.abc import Iterator
from typing import Any

from rich import box
from rich.table import Table as Grid
from rich.text import Text

from loaderbench.common.units import show_bytes, show_duration, show_ratio
from loaderbench.contract.settings import allocator_assignments
from loaderbench.report import steps
from loaderbench.report.rows import fields_of
from loaderbench.report.stats import Estimate
from loaderbench.report.summary import Row
from loaderbench.trial.messages import StepRow
from loaderbench.tune.patch import NoSafePatch, Patch
from loaderbench.tune.search import Aside, Search


def steps_grid(rows: list[StepRow]) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    first, *figures, last = steps.HEADINGS
    grid.add_column(first, overflow="fold", max_width=72)
    for heading in figures:
        grid.add_column(heading, justify="right", no_wrap=True)
    grid.add_column(last)
    for line in steps.lines(rows):
        grid.add_row(*map(Text, line))
    return grid


def _span(gain: Estimate) -> str:
    return f"{show_ratio(gain.low)} to {show_ratio(gain.high)}"


def _needed_for(aside: Aside) -> str:
    """Return the variables or the options that the user has to give to get an aside."""
    if assignments := allocator_assignments(aside.case.settings.allocator):
        return assignments
    pairs = (aside.tolerances or {"rounding": 0}).items()
    return shlex.join(word for name, most in pairs for word in ("--tolerance", f"{name}={most:g}"))


class Outcome:
    """An outcome is made once the search has ended. `ranks` is the size of the user's job."""

    def __init__(self, search: Search, ranks: int = 1) -> None:
        self.search, self.ranks = search, ranks
        standings = search.standings
        self.leader = standings.leader()
        standings.rule_out_the_unchecked()
        self.table, self.winner = standings.table(), standings.winner()
        self.rows = {row.case: row for row in self.table.rows}
        is_final = search.final and search.final.winner() == self.winner
        self.decisive = search.final.table() if search.final and is_final else self.table
        """The gain comes from this table, which is of the user's own script."""
        decided = self.rows | {row.case: row for row in self.decisive.rows}
        self.theirs = decided[standings.original]
        self.best = decided[self.winner] if self.winner else None
        self.has_changed = bool(self.winner and self.winner != standings.original)
        self.patch: Patch | None = None
        self.why_no_patch = ""
        if self.winner and self.has_changed:
            try:
                self.patch = search.candidates.patch_of(self.winner)
            except NoSafePatch as reason:
                self.why_no_patch = str(reason)
        self.is_patch_proven = bool(self.patch and is_final and search.wishes.wants_patch)

    @property
    def gain(self) -> Estimate | None:
        if not (self.best and self.theirs.ok):
            return None
        return (
            self.decisive.ratio(self.best, self.theirs) if self.has_changed else Estimate(1, 1, 1)
        )

    @property
    def code(self) -> str | None:
        """Return the code of the winner's loader, or None if the user's own is to stay."""
        if not self.winner or not (self.has_changed or self.search.found.get("is_dataset")):
            return None
        return self.patch.code if self.patch else self.search.candidates.code_of(self.winner)

    def where(self) -> str:
        """Say where the code goes."""
        found = self.search.found
        if self.patch:
            return f"In place of the call at {self.patch.place}:"
        if found.get("is_dataset"):
            return "For the Dataset that it returns:"
        if "loaders" not in found:
            return "For the loader that it returns:"
        name = found["loaders"][found["loader"] - 1]
        return f"For {name}, once it is built and before its first epoch, as {self.why_no_patch}:"

    def verdict(self) -> str:
        """Say what the winner gains, or how far the noise has left that open."""
        theirs, best = self.theirs, self.best
        failure = f"What you had is {theirs.verdict.status}: {theirs.verdict.reason}"
        if not (best and self.leader):
            return f"No setting that was tried works. {failure}"
        peak = best.peak + self.search.candidates.unfilled_bytes(best.case)
        opening = f"{best.rate:,.0f} samples/s in {show_bytes(peak)}."
        if not (gain := self.gain):
            return f"{opening} {failure}"
        if self.has_changed:
            return f"{opening} That is {show_ratio(gain.value)} what you had ({_span(gain)})."
        if self.leader == theirs.case:
            return f"{opening} That is what you had."
        leader = self.rows[self.leader]
        lead = self.table.ratio(leader, theirs)
        why = "it has not been checked" if lead.differs_from_one else "that is within the noise"
        ran = f"{leader.name} ran {show_ratio(lead.value)} as fast ({_span(lead)})"
        return f"{opening} That is what you had. {ran}, but {why}."

    def epoch_seconds(self, row: Row | None) -> float | None:
        """Return how long an epoch takes, with the user's step if that is known."""
        if not (row and row.ok and (samples := self.theirs.epoch_samples)):
            return None
        batches = samples / self.ranks / row.case.settings.batch_size
        return batches * self.search.standings.seconds_per_batch(row)

    def _worth(self) -> Iterator[str]:
        before, after = self.epoch_seconds(self.theirs), self.epoch_seconds(self.best)
        step_ms = self.search.wishes.step_ms
        keeps_up = self.best and self.search.standings.keeps_up(self.best)
        if before and after and self.has_changed:
            times = f"{show_duration(after)}, against {show_duration(before)} before"
            if step_ms:
                yield f"With a step of {step_ms:g} ms, an epoch should take {times}."
            else:
                yield f"Loading an epoch takes {times}. --step-ms adds your model's step to that."
        if keeps_up:
            yield f"This loader keeps up with a step of {step_ms:g} ms: a faster one gains nothing."

    def cache(self) -> dict[str, Any] | None:
        proposal = self.search.candidates.proposal_of(self.winner) if self.winner else None
        if not (proposal and proposal.whole_cache_bytes):
            return None
        figures = {"whole_bytes": proposal.whole_cache_bytes, "share": proposal.cached_share}
        return proposal.changes[-1][1] | figures

    def asides(self) -> list[dict[str, Any]]:
        return [
            {"label": one.case.label, "gain": one.gain, "needs": _needed_for(one)}
            for one in self.search.asides
        ]

    def remarks(self) -> Iterator[str]:
        if cache := self.cache():
            whole, share = show_bytes(cache["whole_bytes"]), cache["share"]
            size = f"The cache fills in the first epoch. All your data takes about {whole} in it"
            part = f", and the gain is for the {share:.0%} that fits" if share < 1 else ""
            yield f"{size}{part}."
        yield from self._worth()
        for aside in self.asides():
            gain, needs = show_ratio(aside["gain"]), aside["needs"]
            ran = f"{aside['label']} ran {gain} as fast as what you had."
            if needs.startswith("--"):
                yield f"{ran} Its values differ by a decoder's rounding, which {needs} admits."
            else:
                yield f"{ran} No patch can set that: start your script with {needs}."

    def warnings(self) -> list[str]:
        trials = (trial for row in self.table.rows for trial in row.trials)
        warnings = {warning for trial in trials for warning in trial.warnings}
        if self.search.planner.is_out_of_time:
            warnings.add("The time ran out first: raise --seconds.")
        return sorted(warnings)

    def fields(self) -> dict[str, Any]:
        found, gain = self.search.found, self.gain
        before, after = self.epoch_seconds(self.theirs), self.epoch_seconds(self.best)
        return {
            "best": self.best and fields_of("tune", self.decisive, self.best),
            "original": fields_of(
                "tune",
                self.decisive if self.theirs in self.decisive.rows else self.table,
                self.theirs,
            ),
            "tried": [
                fields_of("tune", self.table, self.rows[c]) for c in self.search.standings.trials
            ],
            "gain": gain and gain.value,
            "gain_range": gain and [gain.low, gain.high],
            "call": self.code,
            "place": self.patch and self.patch.place,
            "steps": self.search.steps,
            "cache": self.cache(),
            "epoch_s": {"before": before, "after": after},
            "asides": self.asides(),
            "loaders": found.get("loaders", []),
            "loader": found.get("loader"),
        }
