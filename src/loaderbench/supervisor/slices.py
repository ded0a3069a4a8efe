"""This module times trials in alternating slices, so that the machine's drift hits all alike.

Each trial is a process tree of its own. One runs at a time, and the others are stopped by a signal.
A stopped tree cannot fill its queue, and its clock leaves the pause out.
"""

import math
import random
import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from loaderbench.stored.schema import Case, Trial
from loaderbench.supervisor.pace import PaceProbe
from loaderbench.supervisor.session import Bounds, Session, run_trial
from loaderbench.system import limits
from loaderbench.system.memory import process
from loaderbench.trial.messages import ScriptTask, Task

SLICE_S = 0.08
LONGEST_SLICE_S = 1
FIRST_SLICE_S = 0.15
LEAST_BUSY_CORES = 0.6
"""A trial that asks for fewer cores in its first slice is timed unbroken.

It waits for something that a signal does not stop.
"""
HELD_RAM_SHARE = 0.6
"""No more trials join once the stopped ones hold this share of the RAM that was free."""


class Entry(NamedTuple):
    """An entry is all that the supervisor needs to time a case."""

    case: Case
    task: Task
    flags: frozenset[str] = frozenset()
    """The flags are those of a strategy. `can_be_sliced` reads them."""


def can_be_sliced(case: Case, flags: frozenset[str]) -> bool:
    """Tell whether a case can be timed in slices, with its processes stopped in between.

    A disk, a GPU, a sleep or another node would go on working for a stopped tree.
    """
    settings = case.settings
    on_this_cpu = settings.cache == "warm" and settings.device == "cpu" and not settings.pin
    trees_are_told_apart = process.method() == process.PSS  # which only Linux gives
    return trees_are_told_apart and on_this_cpu and flags.isdisjoint({"WAITS", "DISTRIBUTED"})


def _is_timing(session: Session) -> bool:
    return not session.outcome and session.meter.phase == "timed"


def _runnable_seconds(session: Session) -> float:
    """Return the trial's CPU time plus the time that its threads have queued for a core."""
    queued_ns = 0
    for pid in process.descendants(session.keeper.pid):
        with suppress(OSError):
            for path in Path(f"/proc/{pid}/task").glob("*/schedstat"):
                queued_ns += int(path.read_text().split()[1])
    return session.tree_cpu() + queued_ns / 1e9


def _first_epoch_s(session: Session) -> float:
    return max(1e-3, session.phase_began["timed"] - session.phase_began["first epoch"])


def _expected_timed_s(session: Session) -> float:
    epoch_s, least = _first_epoch_s(session), session.bounds.least_seconds
    return epoch_s * max(session.case.settings.epochs, math.ceil(least / epoch_s))


class SlicedGroup:
    """A sliced group times as many of the waiting cases together as RAM and time allow.

    It removes the cases that it takes from `waiting`.
    """

    def __init__(
        self,
        waiting: deque[Entry],
        repeat: int,
        bounds: Bounds,
        scratch: Path | None,
        deadline: float,
    ) -> None:
        self.waiting, self.repeat, self.bounds = waiting, repeat, bounds
        self.scratch, self.deadline = scratch, deadline
        self.name = secrets.token_hex(4)
        self.held: list[Session] = []
        self.tasks: dict[Case, Task] = {entry.case: entry.task for entry in waiting}
        self._free_before = limits.free_ram()[0]
        self._longest_start_s = 0.0
        self._pace_probe = PaceProbe()

    def trials(self) -> Iterator[Trial]:
        crowded_out = []
        with ExitStack() as stack:
            for session, trial in self._run(stack):
                if self._was_crowded_out(session, trial):
                    crowded_out.append(session.case)
                else:
                    yield trial
        for case in crowded_out:  # the other trials must not count against it
            yield run_trial(case, self.tasks[case], self.repeat, self.bounds, self.scratch)

    def _was_crowded_out(self, session: Session, trial: Trial) -> bool:
        """Tell whether a trial may have failed only because others were there.

        They hold RAM, and another copy of a user's script may hold its port or its lock file.
        """
        if trial.status == "out-of-memory" and "above the limit" not in trial.reason:
            return any(other is not session for other in self.held)
        is_script = isinstance(self.tasks[session.case], ScriptTask)
        return is_script and len(self.tasks) > 1 and "prepare" not in session.phase_began

    def _run(self, stack: ExitStack) -> Iterator[tuple[Session, Trial]]:
        imported: deque[Session] = deque()
        while self.waiting and self._has_room():
            began = time.monotonic()
            imported = imported or self._import_next(stack)
            session = imported.popleft()
            self.waiting.popleft()
            if self._reaches_its_slices(session):
                self.held.append(session)
            else:
                yield session, session.finish()
            self._longest_start_s = max(self._longest_start_s, time.monotonic() - began)
        for session in imported:
            session.close()
        self._alternate()
        for session in self.held:
            trial = session.finish()
            trial.heat = self.name
            if self._pace_probe.pace:
                trial.more["pace"] = self._pace_probe.pace
            yield session, trial

    def _has_room(self) -> bool:
        if not self.held:
            return True
        owed_s = sum(_expected_timed_s(one) + 3 * _first_epoch_s(one) + 1 for one in self.held)
        one_more_s = self._longest_start_s + owed_s / len(self.held)
        one_more_bytes = max(one.meter.peak for one in self.held)
        taken = self._free_before - limits.free_ram()[0] + one_more_bytes
        in_time = time.time() + owed_s + one_more_s < self.deadline
        return in_time and taken < HELD_RAM_SHARE * self._free_before

    def _import_next(self, stack: ExitStack) -> deque[Session]:
        """Start the next trials and let them import, one per core, as imports are not timed."""
        at_once = max(1, min(limits.usable_cores(), limits.free_ram()[0] // 2**32))
        sessions: deque[Session] = deque()
        for case, task, _ in list(self.waiting)[:at_once]:
            sessions.append(Session(case, task, self.repeat, self.bounds, self.scratch))
            stack.callback(sessions[-1].close)
        for session in sessions:
            session.follow(until="prepare")
            session.hold()
        return sessions

    def _reaches_its_slices(self, session: Session) -> bool:
        """Run a trial into its timed epochs, and tell whether it was stopped there for slicing.

        A trial that has to go on unbroken is left running.
        """
        session.follow(until="timed")
        before, began = _runnable_seconds(session), session.clock()
        session.follow(until="untimed", seconds=FIRST_SLICE_S)
        busy_cores = (_runnable_seconds(session) - before) / max(1e-3, session.clock() - began)
        if not _is_timing(session) or busy_cores < LEAST_BUSY_CORES:
            return False
        session.hold()
        return True

    def _alternate(self) -> None:
        """Give the stopped trials slices in turn, until each has finished its timed epochs.

        A case with long epochs gets longer slices, so that all span the same stretch of time.
        """
        rounds = max(4, self.bounds.least_seconds / SLICE_S)
        rng = random.Random(self.repeat)
        while timing := list(filter(_is_timing, self.held)):
            self._pace_probe.take_a_turn()
            for session in rng.sample(timing, len(timing)):
                seconds = min(max(_expected_timed_s(session) / rounds, SLICE_S), LONGEST_SLICE_S)
                session.follow(until="untimed", seconds=seconds)
                session.hold()


def run_together(
    entries: Iterable[Entry],
    repeat: int,
    bounds: Bounds,
    scratch: Path | None = None,
    deadline: float = math.inf,
) -> Iterator[Trial]:
    """Yield one trial of each case, timed in alternating slices where its flags allow that."""
    sliced: deque[Entry] = deque()
    unbroken: list[Entry] = []
    for entry in entries:
        (sliced if can_be_sliced(entry.case, entry.flags) else unbroken).append(entry)
    while sliced:
        yield from SlicedGroup(sliced, repeat, bounds, scratch, deadline).trials()
    for case, task, _ in unbroken:
        yield run_trial(case, task, repeat, bounds, scratch)
