"""Each iterator has a progress. It holds no worker, so that a loader can keep it after `break`."""

import collections
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from loaderbench.kit.loading import seeds
from loaderbench.kit.loading.failures import Skipped
from loaderbench.kit.loading.order import Draw, Order
from loaderbench.kit.loading.state import Changes, LoaderState, Position
from loaderbench.kit.loading.tracking import Tracker
from loaderbench.kit.loading.trainers import Script

Pending = dict[int, tuple[int, Any]]
"""This maps each batch that is drawn and not delivered to its worker and its indices."""


class Role(NamedTuple):
    """A role says what a pass is to the training loop."""

    epoch: int = 0
    trainer: Script = Script()
    is_announced: bool = False
    """The pass is known to be the loop's, since `set_epoch` came before it or Lightning runs it."""
    cut_at: int | None = None
    """The script last ended an epoch early after so many batches."""
    resumed: LoaderState | None = None
    follows: "Role | None" = None
    """An unannounced pass may be a look between two epochs if it follows an announced one."""


class _Step(NamedTuple):
    """A step records how things stood before one `next`, and which pending batches that took."""

    positions: list[Position]
    next_worker: int
    delivered: int
    skipped: int
    global_rng: seeds.GlobalRng | None
    taken: Pending


@dataclass(eq=False)
class Progress:
    number: int
    """The workers tell one pass from the next by this number, and `sample_seed` depends on it."""
    role: Role
    order: Order
    base_seed: int
    positions: list[Position]
    """Each worker stood here after the last of its batches that was delivered."""
    tracker: Tracker | None
    """The main process tracks its own Dataset where there are no worker processes."""
    redo: collections.deque[Draw]
    """These draws were pending in the state that was resumed, and have yet to be asked for."""
    next_worker: int = 0
    pending: Pending = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    steps: collections.deque[_Step] = field(default_factory=collections.deque)
    """The latest steps are kept for a trainer that fetches batches before it needs them."""
    delivered: int = 0
    ended: bool = False
    obstacle: str | None = None

    @property
    def used(self) -> int:
        return self.delivered - self.role.trainer.unused(self.delivered)

    @property
    def is_a_look(self) -> bool:
        return self.used <= self.role.trainer.longest_look

    def take(self, number: int, changes: Changes | None) -> None:
        worker, _ = taken = self.pending.pop(number)
        self.next_worker = worker + 1
        if changes:
            self.positions[worker] = self.positions[worker].after(changes)
        if self.steps:
            self.steps[-1].taken[number] = taken

    def current_positions(self) -> list[Position]:
        first, *others = self.positions
        return [first.after(self.tracker.now()) if self.tracker else first, *others]

    def carried_over(self) -> Position | None:
        """Return the position of the main process's stream, if the next pass may depend on it."""
        if not (self.tracker and self.tracker.is_stream):
            return None
        if not self.ended:
            self.tracker.look_again()
        position = self.current_positions()[0]
        return position if position.affects_next_pass else None

    def shared_state(self) -> Any:
        """Return a value that changes if a second iterator moves this pass's sampler or stream."""
        return self.order.shared_state(), self.tracker and self.tracker.shared_state()

    def note_step(self) -> None:
        if self.ended:
            return
        if self.tracker and self.delivered & (self.delivered - 1) == 0:
            self.tracker.look_again()
        global_rng = seeds.random_state() if self.tracker else None
        counts = self.next_worker, self.delivered, len(self.skipped)
        self.steps.append(_Step(self.current_positions(), *counts, global_rng, {}))
        if len(self.steps) > 2 * self.role.trainer.most_unused:
            self.steps.popleft()

    def before(self, batches: int) -> tuple["Progress", list[seeds.GlobalRng]]:
        """Return the progress of so many batches ago, and the RNG state before each of them."""
        steps = [step for step in self.steps if step.delivered >= self.delivered - batches]
        if not batches or not steps:
            if self.tracker:
                self.tracker.look_again()
            return replace(self, positions=self.current_positions()), []
        taken = [entry for step in steps for entry in step.taken.items()]
        earlier = replace(
            self,
            positions=steps[0].positions,
            pending=dict(sorted([*taken, *self.pending.items()], key=lambda entry: entry[0])),
            skipped=self.skipped[: steps[0].skipped],
            next_worker=steps[0].next_worker,
            delivered=steps[0].delivered,
            ended=False,
        )
        return earlier, [step.global_rng for step in steps if step.global_rng]
