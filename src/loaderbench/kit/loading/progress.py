"""How far a pass has come. It holds no worker, so that a loader can keep it after `break`."""

import collections
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from loaderbench.kit.loading import seeds
from loaderbench.kit.loading.bookkeeper import Bookkeeper
from loaderbench.kit.loading.failures import Skipped
from loaderbench.kit.loading.order import Order
from loaderbench.kit.loading.places import Changes, Place

Pending = dict[int, tuple[int, Any]]
"""The worker and the indices of each batch that is drawn and not delivered, in the order drawn."""


class _Step(NamedTuple):
    """How things stood before one `next`, and what that took from the pending batches."""

    places: list[Place]
    turn: int
    delivered: int
    skipped: int
    random: seeds.RandomState | None
    taken: Pending


@dataclass
class Progress:
    number: int
    """Of this pass among all, which `sample_seed` depends on."""
    order: Order
    base_seed: int
    places: list[Place]
    """Of each worker, after the last of its batches that was delivered."""
    keeper: Bookkeeper | None
    """That of the main process's Dataset, where there are no worker processes."""
    steps: collections.deque[_Step]
    """The latest ones, for a trainer that fetches batches before it needs them."""
    pending: Pending = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    turn: int = 0
    delivered: int = 0
    ended: bool = False

    def take(self, number: int, changes: Changes | None) -> None:
        worker, _ = taken = self.pending.pop(number)
        self.turn = worker + 1
        if changes:
            self.places[worker] = self.places[worker].after(changes)
        if self.steps:
            self.steps[-1].taken[number] = taken

    def current_places(self) -> list[Place]:
        first, *others = self.places
        return [first.after(self.keeper.now()) if self.keeper else first, *others]

    def note_step(self) -> None:
        if self.ended:
            return
        if self.keeper and self.delivered == 1:
            self.keeper.look_again()
        random = seeds.random_state() if self.keeper else None
        counts = self.turn, self.delivered, len(self.skipped)
        self.steps.append(_Step(self.current_places(), *counts, random, {}))

    def before(self, batches: int) -> tuple["Progress", list[seeds.RandomState]]:
        """As it was so many batches ago, and the global generators under which each was made."""
        steps = [step for step in self.steps if step.delivered >= self.delivered - batches]
        if not batches or not steps:
            if self.keeper:
                self.keeper.look_again()
            return replace(self, places=self.current_places()), []
        taken = [entry for step in steps for entry in step.taken.items()]
        earlier = replace(
            self,
            places=steps[0].places,
            pending=dict(sorted([*taken, *self.pending.items()], key=lambda entry: entry[0])),
            skipped=self.skipped[: steps[0].skipped],
            turn=steps[0].turn,
            delivered=steps[0].delivered,
            ended=False,
        )
        return earlier, [step.random for step in steps if step.random]
