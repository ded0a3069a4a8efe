"""This module runs `tune`'s trials within its time, and ends with a winner that is checked."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from loaderbench.common.errors import UserError
from loaderbench.common.units import MIB, show_bytes
from loaderbench.contenders.target import describe
from loaderbench.contract import Settings
from loaderbench.stored.schema import Case, Trial
from loaderbench.supervisor.rounds import run_rounds, without_set_up
from loaderbench.supervisor.session import Bounds, run_trial
from loaderbench.supervisor.slices import Entry
from loaderbench.system import limits, nvml
from loaderbench.trial.messages import Inspection, ScriptTask, StepRow, Timing
from loaderbench.tune.candidates import Candidates, Task, rewritten
from loaderbench.tune.patch import NoSafePatch
from loaderbench.tune.proof import Checker
from loaderbench.tune.proposals import Proposal
from loaderbench.tune.rounds import MOST_REPEATS, Planner
from loaderbench.tune.standings import Standings, case_of

TRIAL_S = 1.5
SLOW_START_S = 8
"""A script that takes longer to reach its loader is started once for the whole search."""
LEAST_CACHE = 16 * MIB
HEADROOM = 1.15
"""Beside a cache, this many times the peak of the user's own loader is kept free of `--ram`."""


@dataclass(frozen=True)
class Wishes:
    """This class holds the options of one search."""

    ram: int | None = None
    seconds: float = 180
    batch_size: int = 32
    step_ms: float = 0
    tolerances: Mapping[str, float] = field(default_factory=dict)
    may_cache: bool = True
    wants_patch: bool = False
    wants_account: bool = False
    ranks_per_node: int = 1


class Aside(NamedTuple):
    """An aside is faster than the winner, and passes the check under further tolerances."""

    case: Case
    gain: float
    tolerances: Mapping[str, float]


def _projected_peak(trial: Trial, workers: int) -> float:
    """Return the peak that a trial's growth would reach by the epoch's end.

    A trial of part of an epoch has seen only part of what forked workers will copy.
    """
    seen, length = trial.found.get("seen"), trial.found["length"]
    growth, peak = trial.growth_bytes or 0, trial.peak_bytes or 0
    if not (seen and length and growth > 16 * MIB):
        return peak
    heap = max((sweep.total for sweep in trial.timeline if sweep.phase == "prepare"), default=0)
    return float(peak + min(growth * (length / seen - 1), workers * heap))


class Search:
    """A search begins by measuring the user's loader as it is. Its own files go in `folder`."""

    def __init__(
        self,
        task: Task,
        folder: Path,
        wishes: Wishes = Wishes(),
        tell: Callable[[Trial], None] = lambda _: None,
    ) -> None:
        deadline = time.monotonic() + wishes.seconds
        task = replace(task, purpose=Timing(longest_epoch_s=2 * TRIAL_S))
        self.wishes, self.tell = wishes, tell
        self.bounds = Bounds(TRIAL_S, timeout=max(10, wishes.seconds / 4), ram=wishes.ram)
        settings, trial = self._measure_original(task)
        self.found: dict[str, Any] = trial.found
        if isinstance(task, ScriptTask):
            task = replace(task, loader=trial.found["loader"])
        # A hang should cost little more than the slowest silence that a sound trial has.
        patience = 4 * ((trial.prepare_s or 0) + (trial.first_batch_s or 0)) + 20
        self.bounds = replace(self.bounds, timeout=min(self.bounds.timeout, patience))
        batches_per_s = trial.samples_per_s / settings.batch_size if trial.status == "ok" else 0
        self.candidates = Candidates(task, folder, settings, trial.found, batches_per_s)
        self.standings = Standings(case_of(settings), wishes.step_ms / 1000)
        kit_fits = bool(self.found.get("kit_fits") and not self.found.get("is_rebuilt"))
        self.planner = Planner(self.standings, deadline, kit_fits)
        self.checker = Checker(
            self.candidates,
            self.standings,
            self.bounds,
            wishes.tolerances,
            wishes.seconds / 3,
            wishes.wants_account,
        )
        self.steps: list[StepRow] = []
        self.why_no_steps = ""
        self.final: Standings | None = None
        """These trials are of the user's script as it is, and as the winner's patch leaves it."""
        self.asides: list[Aside] = []
        trial.checked = "values"  # it is the reference
        self._keep(self.standings, self.standings.original, trial)

    def _measure_original(self, task: Task) -> tuple[Settings, Trial]:
        """Return the user's own settings and a trial of them, on a GPU if torch can use one."""
        settings = Settings(batch_size=self.wishes.batch_size, freeze=False)
        set_up = without_set_up(lambda case: Entry(case, rewritten(task)))
        for tried in [replace(settings, device="cuda"), settings] if nvml.present() else [settings]:
            [(_, trial)] = run_rounds([[case_of(tried)]], set_up, self.bounds)
            if trial.status != "skipped":
                break
        if "settings" not in trial.found:
            raise UserError(f"{describe(task)} gave no loader: {trial.reason}")
        return replace(tried, **trial.found["settings"]), trial

    def _keep(self, standings: Standings, case: Case, trial: Trial) -> None:
        trial.label = case.label
        if trial.status == "ok" and self.bounds.ram:
            peak = _projected_peak(trial, case.settings.workers)
            if (peak := peak + self.candidates.unfilled_bytes(case)) > self.bounds.ram:
                trial.status = "out-of-memory"
                trial.reason = f"it was growing toward {show_bytes(peak)} by the end of the epoch"
        standings.trials.setdefault(case, []).append(trial)
        self.tell(trial)

    def measure(self, rounds: Iterable[list[Case]]) -> None:
        set_up = without_set_up(lambda case: Entry(case, self.candidates.searched(case)))
        for case, trial in run_rounds(rounds, set_up, self.bounds):
            self._keep(self.standings, case, trial)

    def _cache_bytes(self, first: Trial) -> int:
        """Return the RAM that a cache may take: what `--ram` leaves, or half of what is free."""
        taken = HEADROOM * (first.peak_bytes or 0) * self.wishes.ranks_per_node
        free = limits.free_ram()[0]
        room = int(min(self.wishes.ram or free / 2 + taken, free) - taken)
        return room if self.wishes.may_cache and room >= LEAST_CACHE else 0

    def inspect(self) -> None:
        """Time the steps of a sample, and find the changes that fit them."""
        original, candidates = self.standings.original, self.candidates
        first, path = self.standings.trials[original][0], str(candidates.folder / "loader.pickle")
        is_slow = isinstance(candidates.task, ScriptTask) and (first.prepare_s or 0) > SLOW_START_S
        snapshot = path if is_slow and not self.wishes.ram else ""  # it lacks the script's RAM
        task = rewritten(candidates.task, snapshot=snapshot, cache_bytes=self._cache_bytes(first))
        task = replace(task, purpose=Inspection("loaderbench.tune.rewrites:inspect"))
        trial = run_trial(original, task, 0, replace(self.bounds, ram=None))
        self.steps, self.why_no_steps = trial.found.get("steps", []), trial.reason
        proposals = [Proposal(**fields) for fields in trial.found.get("proposals", [])]
        candidates.proposals = {one.label: one for one in proposals}
        self.planner.proposals = proposals
        self.planner.has_own_generator = bool(trial.found.get("has_own_generator"))
        own = original.settings
        may_persist = not trial.found.get("reads_changing_data")
        self.planner.may_persist = may_persist or bool(own.workers and own.persistent)
        if not self.wishes.tolerances:
            self.standings.rounding = {one.label for one in proposals if one.rounds}
        if "python" in trial.found and first.status == "ok":
            self._use_snapshot(
                [trial.found["python"], str(Path(__file__).with_name("resume.py")), path]
            )

    def _use_snapshot(self, command: list[str]) -> None:
        """Search on the saved loader from now on, if that starts sooner and runs about as fast."""
        candidates, original = self.candidates, self.standings.original
        candidates.snapshot = ScriptTask(command, 1, purpose=candidates.task.purpose)
        trial = run_trial(original, candidates.searched(original), 0, self.bounds)
        [first] = self.standings.trials[original]
        is_sooner = trial.status == "ok" and trial.wall_s < first.wall_s
        if is_sooner and abs(math.log2(trial.samples_per_s / first.samples_per_s)) < 1:
            trial.checked = first.checked
            self.standings.trials[original] = [trial]
        else:
            candidates.snapshot = None

    def explore(self, *, exhaustive: bool) -> None:
        """Measure other settings and changes, those first that the steps say will pay.

        Workers that repeat an iterable Dataset seem ever faster, so those are checked at once.
        """
        standings, is_stream = self.standings, self.found.get("is_stream")
        if is_stream and standings.original.settings.workers > 1:
            self.checker.reference()
        self.measure(self.planner.promising())
        if exhaustive:
            self.measure(self.planner.grid())
        else:
            self.measure(self.planner.start())
            usual = case_of(self.planner.usual)
            is_new = usual != standings.original and standings.is_usable(usual)
            if is_stream and is_new and usual.settings.workers > 1:
                self.checker.check(usual)
            self.measure(self.planner.climb())
        self.measure(self.planner.one_by_one())

    def is_patched(self, case: Case) -> bool:
        """Tell whether a case is checked and measured as the patched script."""
        try:
            return self.wishes.wants_patch and bool(self.candidates.patch_of(case))
        except NoSafePatch:
            return False

    def _measure_for_real(self, winner: Case) -> None:
        """Time the winner in the user's own script, and rule it out unless it gains there too."""
        original, is_patched = self.standings.original, self.is_patched(winner)
        if not (is_patched or self.candidates.snapshot):
            return
        final = Standings(original, self.standings.step_s)
        cases = [original, winner] if self.standings.is_usable(original) else [winner]
        tasks = {c: self.candidates.real(c, patched=is_patched, is_timed=True) for c in cases}
        set_up = without_set_up(lambda case: Entry(case, tasks[case]))
        for _ in range(MOST_REPEATS):
            for case, trial in run_rounds([cases], set_up, self.bounds):
                first = self.standings.trials[case][0]
                trial.checked, trial.remark = first.checked, first.remark
                trial.account = first.account
                self._keep(final, case, trial)
            if final.winner() == winner:
                self.final = final
                return
            if not final.is_usable(winner):
                break
        trial = self.standings.trials[winner][0]
        trial.status, trial.reason = "failed", "it was not shown to be faster in your own script"

    def check_winner(self, *, may_measure: bool = True) -> None:
        """Confirm and check the winner, and the next best, until one gives the user's samples."""
        standings = self.standings
        while True:
            if may_measure:
                self.measure(self.planner.confirm())
            winner = standings.winner()
            if not winner or winner == standings.original:
                return
            if self.wishes.wants_patch or not standings.trials[winner][0].checked:
                self.checker.check(winner, patched=self.wishes.wants_patch)
            if standings.is_usable(winner):
                self._measure_for_real(winner)
            if standings.is_usable(winner):
                return

    def check_asides(self) -> None:
        """Check the cases that beat the winner, and that the user has to ask for."""
        standings = self.standings
        for case in standings.better_asides() if standings.is_usable(standings.original) else ():
            speeds = standings.speeds()
            if (needed := self.checker.check(case)) is not None:
                self.asides.append(Aside(case, speeds[case] / speeds[standings.original], needed))
