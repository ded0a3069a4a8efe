"""This module searches the settings by a short hill climb, where a grid would try them all."""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from loaderbench.check.verdict import Verdict, judge
from loaderbench.common.errors import UserError
from loaderbench.common.units import MIB, show_bytes
from loaderbench.contract import Settings
from loaderbench.stored.schema import Case, Trial
from loaderbench.supervisor import recording
from loaderbench.supervisor.session import Bounds, run_trial
from loaderbench.system import limits, nvml
from loaderbench.system.keeper import kept_folder
from loaderbench.trial.messages import FunctionTask, Recording, ScriptTask, Timing
from loaderbench.tune.target import describe

STRATEGY, KIT = "yours", "kit"
TRIAL_S = 1.5
CHECKED_S, CHECKED_SAMPLES = 4, 50_000
"""An epoch of the check is bounded by these seconds and samples."""
CHECK_TRIALS = 2
GAIN = 1.03
"""A setting that costs memory must be this much faster to be kept."""
KIT_GAIN = 1.1
"""Each trial of the kit's loader must be this much faster than every trial of torch's."""
WORTH_DOUBLING = 1.2
MOST_WORKERS_PER_CORE = 8


def _can_win(trial: Trial) -> bool:
    return trial.status == "ok" and trial.checked != "structure"


class Search:
    def __init__(
        self,
        task: FunctionTask | ScriptTask,
        ram: int | None,
        seconds: float,
        batch_size: int,
        tell: Callable[[Trial], None],
    ) -> None:
        self.task = replace(task, purpose=Timing(longest_epoch_s=2 * TRIAL_S))
        self.ram, self.deadline, self.tell = ram, time.monotonic() + seconds, tell
        self.bounds = Bounds(TRIAL_S, timeout=max(10, seconds / 4), ram=ram)
        self.trials: dict[Settings, list[Trial]] = {}
        self.kit: tuple[Settings, list[Trial]] | None = None
        self.warnings: set[str] = set()
        self.out_of_time = False
        device: Any = "cuda" if nvml.present() else "cpu"
        self.theirs = Settings(batch_size=batch_size, device=device, freeze=False)
        self.found: dict[str, Any] = {}

    def case(self, settings: Settings, strategy: str = STRATEGY) -> Case:
        return Case(
            strategy, settings, replace(settings, batch_size=0, freeze=True).label(strategy)
        )

    def _run(self, settings: Settings, *, as_is: bool = False, with_kit: bool = False) -> Trial:
        task = replace(self.task, as_is=as_is, with_kit=with_kit)
        repeat = len(self.kit[1] if with_kit and self.kit else self.trials.get(settings, []))
        return run_trial(
            self.case(settings, KIT if with_kit else STRATEGY), task, repeat, self.bounds
        )

    def _recorded(
        self, settings: Settings, plan: Recording, *, with_kit: bool = False
    ) -> recording.Recorded:
        task = replace(self.task, as_is=False, with_kit=with_kit)
        return recording.record_once(self.case(settings), task, plan, self.bounds)

    def _verdict(self, reference: recording.Recorded, settings: Settings, folder: Path) -> Verdict:
        found = reference
        if reference.record:
            plan = Recording(str(folder), CHECKED_S, CHECKED_SAMPLES, seed=1)
            plan = recording.beside(reference.record, plan, settings.workers)
            found = self._recorded(settings, plan, with_kit=self.kit_wins)
        if reference.record and found.record:
            return judge(reference.record, found.record, {}, "your loader")
        return Verdict("", "structure", f"It could not be checked: {found.outcome.reason}.")

    def check_winner(self) -> None:
        """Check the best setting, and the next best, until one gives the user's own samples."""
        with kept_folder() as folder:
            reference = None
            while best := self.best():
                with_kit = self.kit_wins
                settings, trials = self.kit if self.kit and with_kit else (best, self.trials[best])
                if settings == self.theirs and not with_kit:
                    return
                if not reference:
                    works = self.speed(self.theirs)
                    plan = Recording(str(folder / "yours"), CHECKED_S, CHECKED_SAMPLES)
                    sound = self.theirs if works else replace(self.theirs, workers=0)
                    reference = self._recorded(sound, plan)
                verdict = self._verdict(reference, settings, folder / "best")
                trials[0].checked, trials[0].remark = verdict.checked, verdict.remark
                if verdict.fault:
                    trials[0].status, trials[0].reason = "wrong", verdict.fault
                elif verdict.checked != "structure":
                    return

    def rule_out_the_unchecked(self) -> None:
        """Keep every setting from winning that no check has passed, as after Ctrl-C."""
        kit = [self.kit[1]] if self.kit and self.kit[1] else []
        for trials in [*self.trials.values(), *kit]:
            trials[0].checked = trials[0].checked or "structure"

    def _has_time(self) -> bool:
        usual = statistics.median(t.wall_s for trials in self.trials.values() for t in trials)
        needs_a_check = self.best() not in (None, self.theirs)
        trials = 1 + CHECK_TRIALS * needs_a_check
        self.out_of_time |= time.monotonic() + trials * usual > self.deadline
        return not self.out_of_time

    def _keep(self, settings: Settings, trial: Trial) -> None:
        trial.label = self.case(settings).label
        if trial.status == "ok":
            self._check_count(settings, trial)
            self._check_growth(settings, trial)
        self.trials.setdefault(settings, []).append(trial)
        self.tell(trial)

    def _check_count(self, settings: Settings, trial: Trial) -> None:
        unshared = [
            t for s, ts in self.trials.items() if s.workers < 2 for t in ts if t.status == "ok"
        ]
        expected = next(filter(None, (t.found.get("epoch_samples") for t in unshared)), None)
        got = trial.found.get("epoch_samples") or trial.found.get("seen", 0)
        # Each worker may end on a short batch, and a short batch is counted as a whole one.
        short_batches = max(0, settings.workers - 1) * settings.batch_size
        if expected and got > expected + short_batches:
            trial.status = "wrong"
            trial.reason = "its epochs are longer, as each worker yields a whole one"
        elif settings.workers > 1 and not trial.found.get("asks_for_its_worker", True):
            self.warnings.add(
                "The data set never asks get_worker_info(). Several workers are right only if it "
                "draws its samples at random."
            )

    def _check_growth(self, settings: Settings, trial: Trial) -> None:
        """Mark a trial as out of memory if its growth would pass `--ram` by the epoch's end.

        A trial of part of an epoch has seen only part of what forked workers will copy.
        """
        seen, length, growth = (
            trial.found.get("seen"),
            trial.found["length"],
            trial.growth_bytes or 0,
        )
        if self.ram and seen and length and growth > 16 * MIB and trial.peak_bytes:
            heap = max(
                (sweep.total for sweep in trial.timeline if sweep.phase == "prepare"), default=0
            )
            expected = trial.peak_bytes + min(growth * (length / seen - 1), settings.workers * heap)
            if expected > self.ram:
                trial.status = "out-of-memory"
                trial.reason = (
                    f"it was growing toward {show_bytes(expected)} by the end of the epoch"
                )

    def measure_theirs(self) -> None:
        trial = self._run(self.theirs, as_is=True)
        if "settings" not in trial.found:
            raise UserError(f"{describe(self.task)} gave no loader: {trial.reason}")
        self.found = trial.found
        if isinstance(self.task, ScriptTask):
            self.task = replace(self.task, loader=trial.found["loader"])
        self.theirs = replace(self.theirs, **trial.found["settings"]).normalised()
        # A hang should cost little more than the slowest silence that a sound trial has.
        patience = 4 * ((trial.prepare_s or 0) + (trial.first_batch_s or 0)) + 20
        self.bounds = replace(self.bounds, timeout=min(self.bounds.timeout, patience))
        trial.checked = "values"  # it is the reference
        self._keep(self.theirs, trial)

    def attempt(self, settings: Settings, *, again: bool = False) -> float:
        """Try the settings and return their speed, or 0 if they fail or there is no time."""
        settings = (settings if settings.workers else replace(settings, prefetch=2)).normalised()
        if (again or settings not in self.trials) and self._has_time():
            self._keep(settings, self._run(settings))
        return self.speed(settings)

    def speed(self, settings: Settings) -> float:
        trials = self.trials.get(settings, [])
        if not trials or not all(map(_can_win, trials)):
            return 0
        return statistics.geometric_mean(trial.samples_per_s for trial in trials)

    def _status(self, settings: Settings) -> str:
        return self.trials[settings][-1].status if settings in self.trials else ""

    def best(self) -> Settings | None:
        """Return the settings that prefetch least, among those about as fast as the fastest."""
        fastest = max(map(self.speed, self.trials))
        close = [s for s in self.trials if fastest and self.speed(s) * GAIN >= fastest]
        return min(close, key=lambda s: (s.workers * s.prefetch, -self.speed(s)), default=None)

    def _working_method(self, settings: Settings) -> Settings:
        """Take the first start method that works: they do not differ in steady speed."""
        for method in dict.fromkeys([Settings.start_method, "forkserver", "spawn"]):
            if method not in multiprocessing.get_all_start_methods():
                continue
            tried = replace(settings, start_method=method)
            if self.attempt(tried) or self._status(tried) not in ("failed", "timeout"):
                return tried
        return settings

    def climb(self) -> None:
        cores = limits.usable_cores()
        usual = replace(self.theirs, persistent=True, prefetch=2, pin=self.theirs.device == "cuda")
        usual = self._working_method(replace(usual, workers=cores))
        if usual.device == "cuda":  # at once, so that a short search has this answer too
            unpinned = replace(usual, pin=False)
            if self.attempt(unpinned) > GAIN * self.speed(usual):
                usual = unpinned
        self.attempt(replace(usual, workers=0))
        workers = cores
        while (
            self.speed(replace(usual, workers=workers)) and workers < MOST_WORKERS_PER_CORE * cores
        ):
            before, workers = self.speed(replace(usual, workers=workers)), 2 * workers
            if self.attempt(replace(usual, workers=workers)) < WORTH_DOUBLING * before:
                break
        workers = cores
        while workers > 1:  # fewer workers, for as long as that is no loss
            before, workers = self.speed(replace(usual, workers=workers)), workers // 2
            if self.attempt(replace(usual, workers=workers)) < 0.9 * before:
                break
        for settings in [
            s for s in self.trials if self._status(s) == "out-of-memory" and s.workers
        ][:1]:
            self.attempt(replace(settings, prefetch=1))
            self.attempt(replace(settings, prefetch=1, persistent=False))
        self.try_kit()
        if best := self.best():
            self.attempt(replace(best, prefetch=2 * best.prefetch))
            if best.device == "cuda":
                self.attempt(replace(best, pin=not best.pin))
        self._confirm()

    def try_kit(self) -> None:
        """Try the kit's loader with the best settings so far, and again if it seems to win."""
        if not (settings := self.best()) or not self.found.get("kit_fits"):
            return
        trials: list[Trial] = []
        while len(trials) < 2 and (not trials or self._beats_torch(trials)) and self._has_time():
            self.kit = settings, trials
            trials.append(self._run(settings, with_kit=True))
            if trials[-1].status == "ok":
                self._check_growth(settings, trials[-1])
            self.tell(trials[-1])

    def _beats_torch(self, trials: list[Trial]) -> bool:
        torchs = (t for of_one in self.trials.values() for t in of_one if t.status == "ok")
        fastest = max(trial.samples_per_s for trial in torchs)
        return all(_can_win(t) and t.samples_per_s >= KIT_GAIN * fastest for t in trials)

    @property
    def kit_wins(self) -> bool:
        return bool(self.kit and len(self.kit[1]) > 1 and self._beats_torch(self.kit[1]))

    def _confirm(self) -> None:
        """Rerun the leaders and the user's settings, as the best single trial is partly luck."""
        leaders = sorted(filter(self.speed, self.trials), key=self.speed, reverse=True)[:2]
        for settings in dict.fromkeys([*leaders, self.theirs]):
            if self.speed(settings):
                self.attempt(settings, again=True)

    def exhaust(self) -> None:
        axes = {
            "workers": limits.doublings(2 * limits.usable_cores()),
            "prefetch": [2, 4],
            "start_method": multiprocessing.get_all_start_methods(),
            "persistent": [True, False],
            "pin": [False, True] if self.theirs.device == "cuda" else [False],
        }
        self.attempt(replace(self.theirs, workers=0))
        for settings in self.theirs.varied(axes):
            self.attempt(settings)
        self.try_kit()

    def call(self, settings: Settings) -> str:
        arguments = ["dataset", *self.found["call"], f"num_workers={settings.workers}"]
        if settings.workers:
            arguments += [
                f"prefetch_factor={settings.prefetch}",
                f"persistent_workers={settings.persistent}",
                f"multiprocessing_context={settings.start_method!r}",
            ]
        if settings.device == "cuda":
            arguments.append(f"pin_memory={settings.pin}")
        kind = self.found.get("kind", "DataLoader")
        call = f"{kind}({', '.join(arguments)})"
        return f"from loaderbench.kit import DataLoader\n{call}" if self.kit_wins else call
