"""This module runs `tune`'s trials and checks, within its time."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from loaderbench.check.verdict import Verdict, judge, of_reference
from loaderbench.common.errors import UserError
from loaderbench.common.units import MIB, show_bytes
from loaderbench.contenders.target import describe
from loaderbench.contract import Settings
from loaderbench.stored.schema import Case, Trial
from loaderbench.supervisor import recording
from loaderbench.supervisor.rounds import run_rounds, without_set_up
from loaderbench.supervisor.session import Bounds
from loaderbench.supervisor.slices import Entry
from loaderbench.system import nvml
from loaderbench.trial.messages import FunctionTask, Recording, ScriptTask, Timing
from loaderbench.tune.rounds import Planner
from loaderbench.tune.standings import KIT, TORCH, Standings, case_of

TRIAL_S = 1.5
CHECKED_S, CHECKED_SAMPLES = 4, 50_000
"""An epoch of the check is bounded by these seconds and samples."""
REWRITES = {TORCH: ["as_dataloader", "with_settings"]}
REWRITES[KIT] = [*REWRITES[TORCH], "with_kit"]
"""These functions of `tune/rewrites.py` make each strategy's loader out of the user's."""


def _rewritten(task: FunctionTask | ScriptTask, names: list[str]) -> FunctionTask | ScriptTask:
    return replace(task, rewrites=[f"loaderbench.tune.rewrites:{name}" for name in names])


def _projected_peak(trial: Trial, workers: int) -> float:
    """Return the peak that a trial's growth would reach by the epoch's end, or 0 without growth.

    A trial of part of an epoch has seen only part of what forked workers will copy.
    """
    seen, length = trial.found.get("seen"), trial.found["length"]
    growth = trial.growth_bytes or 0
    if not (seen and length and growth > 16 * MIB and trial.peak_bytes):
        return 0
    heap = max((sweep.total for sweep in trial.timeline if sweep.phase == "prepare"), default=0)
    return float(trial.peak_bytes + min(growth * (length / seen - 1), workers * heap))


class Search:
    """A search begins by measuring the user's loader as it is. The check's files go in `folder`."""

    def __init__(
        self,
        task: FunctionTask | ScriptTask,
        folder: Path,
        *,
        ram: int | None = None,
        seconds: float = 120,
        batch_size: int = 32,
        tell: Callable[[Trial], None] = lambda _: None,
    ) -> None:
        deadline = time.monotonic() + seconds
        self.task = replace(task, purpose=Timing(longest_epoch_s=2 * TRIAL_S))
        self.folder, self.tell = folder, tell
        self.bounds = Bounds(TRIAL_S, timeout=max(10, seconds / 4), ram=ram)
        self._reference: recording.Recorded | None = None
        settings, trial = self._measure_original(Settings(batch_size=batch_size, freeze=False))
        self.found: dict[str, Any] = trial.found
        if isinstance(self.task, ScriptTask):
            self.task = replace(self.task, loader=trial.found["loader"])
        # A hang should cost little more than the slowest silence that a sound trial has.
        patience = 4 * ((trial.prepare_s or 0) + (trial.first_batch_s or 0)) + 20
        self.bounds = replace(self.bounds, timeout=min(self.bounds.timeout, patience))
        self.standings = Standings(case_of(settings))
        self.planner = Planner(self.standings, deadline, bool(self.found.get("kit_fits")))
        trial.checked = "values"  # it is the reference
        self._keep(self.standings.original, trial)

    def _measure_original(self, settings: Settings) -> tuple[Settings, Trial]:
        """Return the user's own settings and a trial of them, on a GPU if torch can use one."""
        task = _rewritten(self.task, ["as_dataloader"])
        set_up = without_set_up(lambda case: Entry(case, task))
        for tried in [replace(settings, device="cuda"), settings] if nvml.present() else [settings]:
            [(_, trial)] = run_rounds([[case_of(tried)]], set_up, self.bounds)
            if trial.status != "skipped":
                break
        if "settings" not in trial.found:
            raise UserError(f"{describe(self.task)} gave no loader: {trial.reason}")
        return replace(tried, **trial.found["settings"]), trial

    def _task_of(self, case: Case) -> FunctionTask | ScriptTask:
        return _rewritten(self.task, REWRITES[case.strategy])

    def _keep(self, case: Case, trial: Trial) -> None:
        trial.label = case.label
        if trial.status == "ok" and self.bounds.ram:
            peak = _projected_peak(trial, case.settings.workers)
            if peak > self.bounds.ram:
                trial.status = "out-of-memory"
                trial.reason = f"it was growing toward {show_bytes(peak)} by the end of the epoch"
        self.standings.trials.setdefault(case, []).append(trial)
        self.tell(trial)

    def measure(self, rounds: Iterable[list[Case]]) -> None:
        set_up = without_set_up(lambda case: Entry(case, self._task_of(case)))
        for case, trial in run_rounds(rounds, set_up, self.bounds):
            self._keep(case, trial)

    def _recorded(self, case: Case, plan: Recording) -> recording.Recorded:
        return recording.record_once(case, self._task_of(case), plan, self.bounds)

    def _accept(self, case: Case, verdict: Verdict) -> None:
        trial = self.standings.trials[case][0]
        trial.checked, trial.remark = verdict.checked, verdict.remark
        if verdict.fault:
            trial.status, trial.reason = "wrong", verdict.fault

    def _recorded_reference(self) -> recording.Recorded:
        """Record the user's own setting, or their loader without workers if that is not sound."""
        original = self.standings.original
        plan = Recording(str(self.folder / "yours"), CHECKED_S, CHECKED_SAMPLES)
        if self.standings.is_usable(original):
            found = self._recorded(original, plan)
            if found.record:
                self._accept(original, of_reference(found.record))
            if self.standings.is_usable(original):
                return found
        return self._recorded(case_of(replace(original.settings, workers=0)), plan)

    def check(self, case: Case) -> None:
        """Compare a case's samples with the user's own, and note the verdict in its first trial."""
        reference = found = self._reference = self._reference or self._recorded_reference()
        if case == self.standings.original:
            return
        if reference.record:
            plan = Recording(str(self.folder / "other"), CHECKED_S, CHECKED_SAMPLES, seed=1)
            plan = recording.beside(reference.record, plan, case.settings.workers)
            found = self._recorded(case, plan)
        if reference.record and found.record:
            self._accept(case, judge(reference.record, found.record, {}, "your loader"))
        else:
            why = f"It could not be checked: {found.outcome.reason}."
            self._accept(case, Verdict("", "structure", why))

    def explore(self, *, exhaustive: bool) -> None:
        """Measure other settings.

        Workers that repeat an iterable Dataset seem ever faster, so those are checked at once.
        """
        standings, is_stream = self.standings, self.found.get("is_stream")
        if is_stream and standings.original.settings.workers > 1:
            self.check(standings.original)
        if exhaustive:
            self.measure(self.planner.grid())
            return
        self.measure(self.planner.start())
        usual = case_of(self.planner.usual)
        if is_stream and standings.is_usable(usual) and usual.settings.workers > 1:
            self.check(usual)
        self.measure(self.planner.climb())

    def check_winner(self, *, may_measure: bool = True) -> None:
        """Confirm and check the winner, and the next best, until one gives the user's samples."""
        while True:
            if may_measure:
                self.measure(self.planner.confirm())
            winner = self.standings.winner()
            if not winner or self.standings.trials[winner][0].checked:
                return
            self.check(winner)
