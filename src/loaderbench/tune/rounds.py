"""This module chooses the cases of each of `tune`'s rounds, by the results so far."""

import multiprocessing
import platform
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from loaderbench.contract import Settings
from loaderbench.contract.overrides import SIZES
from loaderbench.contract.settings import DEFAULTS
from loaderbench.stored.schema import Case
from loaderbench.system import limits
from loaderbench.tune.proposals import Proposal, best_for_its_bytes
from loaderbench.tune.standings import KIT, TORCH, Standings, case_of, loader_of

Rounds = Iterator[list[Case]]

CHECK_TRIALS, CONFIRMING_TRIALS = 2, 4
"""The time of this many trials is kept for the winner's check, and for showing that it leads."""
MOST_REPEATS = SIZES["standard"].repeats
WORTH_DOUBLING, WORTH_HALVING = 1.2, 0.9
"""The workers are doubled or halved again if the last step multiplied the speed by this much."""
MOST_WORKERS_PER_CORE = 8
PROMISING = 1.15
"""A change is tried before any setting if it made a few samples this many times as fast."""
COSTLY_BATCH_S = 0.1
CHEAP_BATCH_S = 0.003
"""A batch that takes less is also tried without workers, as its trip may cost more."""


@dataclass
class Planner:
    standings: Standings
    deadline: float
    """No round starts that is expected to end after this value of `time.monotonic()`."""
    kit_fits: bool
    is_out_of_time: bool = False
    usual: Settings = DEFAULTS
    """The climb begins from these settings, which `start` finds."""
    proposals: list[Proposal] = field(default_factory=list)
    """The first proposal changes nothing."""
    may_persist: bool = True
    """This is false if the script changes its Dataset, which persistent workers would not see."""
    has_own_generator: bool = False
    """If this is true, only the user's own workers give the user's own draws."""

    def _trials_left(self) -> int:
        """Return how many more trials there is time for, beside the winner's check."""
        trials = (trial for of_one in self.standings.trials.values() for trial in of_one)
        usual_s = max(1e-3, statistics.median(trial.wall_s for trial in trials))
        return int((self.deadline - time.monotonic()) / usual_s) - CHECK_TRIALS

    def _unproven(self) -> list[Case]:
        """Return the leader and the cases that it is not yet shown to beat, or none."""
        standings, leader = self.standings, self.standings.leader()
        if leader in (None, standings.original):
            return []
        rivals = [standings.original]
        if leader.strategy != TORCH:
            rivals.append(standings.leader(TORCH) or standings.original)
        unbeaten = [
            rival
            for rival in dict.fromkeys(rivals)
            if standings.is_usable(rival) and not standings.is_shown_faster(leader, rival)
        ]
        return [leader, *unbeaten] if unbeaten else []

    def _attempt(self, *cases: Case) -> Rounds:
        """Yield a round of the cases that are new, as far as the time allows.

        The leader joins it, so that each new case takes turns with one whose speed is known.
        """
        if self.standings.has_one_that_keeps_up():
            return
        new = [case for case in dict.fromkeys(cases) if case not in self.standings.trials]
        room = self._trials_left() - (CONFIRMING_TRIALS if self._unproven() else 0)
        leader = self.standings.leader()
        known = [leader] if leader and room > 1 else []
        fitting = new[: max(0, room - len(known))]
        self.is_out_of_time |= fitting != new
        if fitting:
            yield [*fitting, *known]

    def _speed(self, settings: Settings) -> float:
        return self.standings.speeds().get(case_of(settings), 0)

    def _one_worker_for_each_core(self) -> Settings:
        own = self.standings.original.settings
        usual = replace(own, workers=limits.usable_cores(), persistent=self.may_persist, prefetch=2)
        return replace(usual, pin=own.device == "cuda")

    def _needs_workers(self) -> bool:
        """Tell whether the steps show that a batch is far more work than its trip from a worker."""
        own = self.standings.original
        is_sound = self.standings.is_usable(own) and own.settings.workers > 1
        batch_s = self.proposals[0].seconds * own.settings.batch_size if self.proposals else 0
        return is_sound and batch_s > COSTLY_BATCH_S and limits.usable_cores() > 1

    def _together(self, settings: Settings, loader: str, *, moves_work: bool = False) -> list[Case]:
        """Return the most promising combination with equal values, and a better one that rounds."""
        if not self.proposals:
            return []
        cases, plain_s = [], self.proposals[0].seconds
        to_beat = plain_s
        for rounds in (False, True):
            among = [p for p in self.proposals if (p.rounds, p.moves_work) == (rounds, moves_work)]
            best = best_for_its_bytes(among, plain_s) if among else None
            if best and best.seconds * PROMISING < to_beat:
                to_beat = best.seconds
                cases.append(case_of(settings, f"{loader}+{best.label}"))
                if best.seconds * settings.batch_size < CHEAP_BATCH_S:
                    cases.append(case_of(replace(settings, workers=0), f"{TORCH}+{best.label}"))
        return cases

    def promising(self) -> Rounds:
        """Try together the changes that the steps say will pay."""
        loader, own = KIT if self.kit_fits else TORCH, self.standings.original.settings
        cases = self._together(self._one_worker_for_each_core(), loader)
        if self.has_own_generator:
            cases = self._together(own, loader) + cases
        yield from self._attempt(*cases)

    def one_by_one(self) -> Rounds:
        """Try the changes at the best settings, each one alone, and the allocator's variables."""
        standings = self.standings
        if not ((plain := standings.leader(TORCH)) and (leader := standings.leader())):
            return
        usual = case_of(self.usual)
        if standings.is_usable(usual) and not standings.is_shown_faster(plain, usual):
            plain = usual  # so that no setting gets into a patch by chance
        settings, loader = plain.settings, loader_of(leader)
        cases = self._together(settings, loader)
        moving = self._together(leader.settings, loader, moves_work=True)
        singles = [one for one in self.proposals if len(one.labels) == 1]
        singles.sort(key=lambda one: one.seconds)
        cases += [case_of(settings, f"{TORCH}+{one.label}") for one in singles]
        cases += [case for case in moving if not standings.is_aside(case)]
        if platform.libc_ver()[0] == "glibc":
            cases.append(case_of(replace(leader.settings, allocator="thresholds"), leader.strategy))
        yield from self._attempt(*cases)

    def start(self) -> Rounds:
        """Try a persistent worker on each core, with the first start method that works.

        Start methods do not differ in steady speed. On a GPU, pinning is decided here as well.
        """
        usual = self._one_worker_for_each_core()
        for method in dict.fromkeys([Settings.start_method, "forkserver", "spawn"]):
            if method not in multiprocessing.get_all_start_methods():
                continue
            tried = replace(usual, start_method=method)
            variants = [tried, replace(tried, pin=False)]
            if not self._needs_workers():
                variants.append(replace(tried, workers=0))
            yield from self._attempt(*map(case_of, variants))
            if self.standings.status(case_of(tried)) not in ("failed", "timeout"):
                usual = max(variants[:2], key=self._speed)
                break
        self.usual = usual

    def climb(self) -> Rounds:
        """Go on from `start` to more and fewer workers, a deeper queue and the kit's loader."""
        usual, standings = self.usual, self.standings
        more = fewer = usual
        fewest = 2 if self._needs_workers() and self._speed(usual) else 1
        is_gaining, is_holding = bool(self._speed(usual)), usual.workers > fewest
        while is_gaining or is_holding:
            doubled = replace(usual, workers=2 * more.workers)
            halved = replace(usual, workers=fewer.workers // 2)
            steps = []
            if is_gaining:
                steps.append(doubled)
            if is_holding:
                steps.append(halved)
            yield from self._attempt(*map(case_of, steps))
            is_gaining &= doubled.workers < MOST_WORKERS_PER_CORE * usual.workers
            is_gaining &= self._speed(doubled) >= WORTH_DOUBLING * self._speed(more) > 0
            is_holding &= halved.workers > fewest
            is_holding &= self._speed(halved) >= WORTH_HALVING * self._speed(fewer)
            more, fewer = doubled, halved
        for case in list(standings.trials):
            if standings.status(case) == "out-of-memory" and case.settings.workers:
                lean = replace(case.settings, prefetch=1)
                yield from self._attempt(case_of(lean), case_of(replace(lean, persistent=False)))
                break
        if leader := standings.leader(TORCH):
            best = leader.settings
            cases = [*self._with_kit(best), case_of(replace(best, prefetch=2 * best.prefetch))]
            if best.device == "cuda":
                cases.append(case_of(replace(best, pin=not best.pin)))
            yield from self._attempt(*cases)

    def _with_kit(self, settings: Settings) -> list[Case]:
        return [case_of(settings, KIT)] if self.kit_fits else []

    def grid(self) -> Rounds:
        own = self.standings.original.settings
        axes = {
            "workers": limits.doublings(2 * limits.usable_cores()),
            "prefetch": [2, 4],
            "start_method": multiprocessing.get_all_start_methods(),
            "persistent": [self.may_persist, False],
            "pin": [False, True] if own.device == "cuda" else [False],
        }
        yield from self._attempt(*map(case_of, [replace(own, workers=0), *own.varied(axes)]))
        if leader := self.standings.leader(TORCH):
            yield from self._attempt(*self._with_kit(leader.settings))

    def confirm(self) -> Rounds:
        """Repeat the leader beside its rivals until it is shown to be faster, or never will be."""
        trials = self.standings.trials
        while (cases := self._unproven()) and min(len(trials[c]) for c in cases) < MOST_REPEATS:
            if self.standings.winner_keeps_up():
                return
            if self._trials_left() < len(cases):
                self.is_out_of_time = True
                return
            yield cases
