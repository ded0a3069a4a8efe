"""This module checks a case against the user's own loader, in the user's own script."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from loaderbench.check import one_rank
from loaderbench.check.distribution import LEAST_DRAWS
from loaderbench.check.record import Record
from loaderbench.check.verdict import Verdict, judge, of_reference
from loaderbench.stored.schema import Case
from loaderbench.supervisor import recording
from loaderbench.supervisor.failures import without_paths
from loaderbench.supervisor.session import Bounds
from loaderbench.trial.messages import Recording
from loaderbench.tune.candidates import Candidates
from loaderbench.tune.patch import NoSafePatch
from loaderbench.tune.standings import Standings, case_of

CHECKED_S, CHECKED_SAMPLES = 4, 50_000
"""An epoch of the check is bounded by these seconds and samples."""
MOST_WIDENINGS = 3
TITLE = "your loader"
Tolerances = Mapping[str, float]


@dataclass
class Checker:
    candidates: Candidates
    standings: Standings
    bounds: Bounds
    tolerances: Tolerances
    most_seconds: float
    wants_account: bool = False
    pictures: dict[Case, bytes] = field(default_factory=dict)
    """Each PNG shows a case's wrong images below the user's own."""
    _reference: recording.Recorded | None = None

    def _plan(self, name: str, seed: int) -> Recording:
        """Return a plan that gives a slow loader the time for enough draws to be compared."""
        rate = self.candidates.batches_per_s * self.candidates.own.batch_size
        for_draws = min(2 * LEAST_DRAWS / rate, self.most_seconds) if rate else 0
        seconds = max(CHECKED_S, for_draws)
        return Recording(str(self.candidates.folder / name), seconds, CHECKED_SAMPLES, seed)

    def _recorded(
        self, case: Case, plan: Recording, *, patched: bool = False
    ) -> recording.Recorded:
        shutil.rmtree(plan.folder, ignore_errors=True)
        task = self.candidates.real(case, patched=patched, is_timed=False)
        return recording.record_once(case, task, plan, self.bounds)

    def _accept(self, case: Case, verdict: Verdict, record: Record | None = None) -> None:
        trial = self.standings.trials[case][0]
        if record and self.wants_account:
            trial.account = one_rank.account_of(record, trial.found.get("dataset_length"))
        self.pictures[case] = verdict.picture
        trial.checked = verdict.checked
        trial.remark = verdict.remark.replace("--set seconds=N", "A larger --seconds")
        if verdict.fault:
            trial.status, trial.reason = "wrong", without_paths(verdict.fault)

    def reference(self) -> recording.Recorded:
        """Record the user's own setting, or their loader without workers if that is not sound."""
        if self._reference:
            return self._reference
        original = self.standings.original
        plan = self._plan("yours", 0)
        if self.standings.is_usable(original):
            self._reference = self._recorded(original, plan)
            if record := self._reference.record:
                self._accept(original, of_reference(record), record)
        if not (self._reference and self.standings.is_usable(original)):
            self._reference = self._recorded(case_of(replace(original.settings, workers=0)), plan)
        return self._reference

    def _as_patched(self, case: Case, plan: Recording) -> recording.Recorded | None:
        """Record the patched script, or return None if there is no patch that runs."""
        try:
            found = self._recorded(case, plan, patched=True)
        except NoSafePatch:
            return None
        if not found.record:
            self.candidates.why_no_patch = f"the patched script failed: {found.outcome.reason}"
        elif found.outcome.found["settings"]["workers"] != case.settings.workers:
            self.candidates.why_no_patch = "the script sets the loader's workers again later on"
        return None if self.candidates.why_no_patch else found

    def _admitting(self, reference: Record, record: Record, verdict: Verdict) -> Tolerances | None:
        """Return the further tolerances under which a record passes, if rounding explains it."""
        needed: dict[str, float] = {}
        for _ in range(MOST_WIDENINGS):
            if verdict.admitting:
                needed |= verdict.admitting
                verdict = judge(reference, record, {**self.tolerances, **needed}, TITLE)
        return needed if verdict.checked in ("values", "distribution") else None

    def check(self, case: Case, *, patched: bool = False) -> Tolerances | None:
        """Compare a case's samples with the user's own, and note the verdict in its first trial.

        Return the tolerances beyond the user's that it needs to pass, or None if none will do.
        """
        reference = found = self.reference()
        if reference.record:
            plan = recording.beside(reference.record, self._plan("other", 1), case.settings.workers)
            found = (patched and self._as_patched(case, plan)) or self._recorded(case, plan)
        if not (reference.record and found.record):
            why = f"It could not be checked: {found.outcome.reason}."
            self._accept(case, Verdict("", "structure", why))
            return None
        verdict = judge(reference.record, found.record, self.tolerances, TITLE)
        self._accept(case, verdict, found.record)
        return self._admitting(reference.record, found.record, verdict)
