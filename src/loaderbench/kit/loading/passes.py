"""This module begins a loader's passes over its data, and counts the epochs among them."""

import collections
import os
from collections.abc import Iterable, Sequence
from typing import Any

from torch.utils.data import IterableDataset

from loaderbench.kit.loading import private, starting
from loaderbench.kit.loading.blocks import BlockPool
from loaderbench.kit.loading.epoch import Epoch, Rules, Workers
from loaderbench.kit.loading.fetch import Job
from loaderbench.kit.loading.iterators import OpenPasses
from loaderbench.kit.loading.order import Draw, Order, index_sampler, length_of
from loaderbench.kit.loading.pinning import can_pin
from loaderbench.kit.loading.progress import Progress, Role
from loaderbench.kit.loading.rngs import RngSearch
from loaderbench.kit.loading.state import OrderState, Position
from loaderbench.kit.loading.tracking import Tracker


def is_stream(loader: Any) -> bool:
    return isinstance(loader.dataset, IterableDataset)


def persisting_of(loader: Any) -> tuple[Workers, Epoch] | None:
    """Return the loader's persistent workers with their latest epoch, or None.

    Persistent workers are kept under torch's own name, which Lightning clears to stop them.
    """
    kept = loader._iterator
    return kept if kept and kept[0].pool and kept[0].pid == os.getpid() else None


def of_a_finished_pass(positions: Iterable[Position]) -> list[Position]:
    return [position._replace(is_earlier=True) for position in positions]


def is_complete(loader: Any, progress: Progress) -> bool:
    if progress.ended or progress.pending or progress.redo or is_stream(loader):
        return progress.ended
    length = length_of(loader)
    return progress.order.ended or (length is not None and progress.order.drawn >= length)


class Passes:
    """This class begins and tracks a loader's passes over its data.

    Each call is given the loader, as a reference cycle would keep persistent workers alive.
    """

    def __init__(self) -> None:
        self.open = OpenPasses()
        self.told_epoch: int | None = None
        """`set_epoch` has named this epoch since the latest pass began."""
        self._was_told = False
        self._epoch = self._number = 0
        """The next pass has this epoch and number if there is no current pass to count on from."""
        self._search = RngSearch()
        self._blocks: BlockPool | None = None

    def __getstate__(self) -> dict[str, Any]:
        epoch = self.open.current.role.epoch if self.open.current else self._epoch
        fresh = {"open": OpenPasses(), "_blocks": None}
        return vars(self) | fresh | {"_epoch": epoch, "_number": self._next_number()}

    def _job(self, loader: Any) -> Job:
        return Job(
            loader.dataset,
            loader.collate_fn,
            batched=loader.batch_sampler is not None,
            drop_last=loader.drop_last,
            skips_errors=loader.skip_errors > 0,
            sample_seed=loader.sample_seed,
            search=self._search,
        )

    def _order(self, loader: Any) -> Order:
        return Order(loader, self._search, has_processes=starting.has_processes(loader))

    def _next_number(self) -> int:
        return self.open.current.number + 1 if self.open.current else self._number

    def _next_epoch(self, loader: Any) -> int:
        if self.told_epoch is not None:
            return self.told_epoch
        if not (progress := self.open.current):
            return self._epoch
        has_finished = is_complete(loader, progress) or progress.role.trainer.has_finished()
        return progress.role.epoch + (has_finished or not progress.is_a_look)

    def _number_of(self, loader: Any, role: Role, counted: int, order: Order) -> int:
        """Return the epoch number from which `sample_seed` seeds this pass.

        `sample_seed` takes the epoch from whoever names it, as the loader itself may be new.
        """
        if loader.sample_seed is None:
            return counted
        if self._was_told:
            return role.epoch
        if role.trainer.is_lightning:
            return (role.resumed and role.resumed.trainer_epoch) or role.trainer.epoch() or 0
        return max(counted, role.trainer.epoch() or 0, *order.epochs())

    def _begin_anew(
        self,
        loader: Any,
        role: Role,
        ending: OrderState | None = None,
        earlier: Position | None = None,
    ) -> Epoch:
        """Begin a pass from its start.

        `ending` and `earlier` say how the pass before left the samplers and the own Dataset.
        """
        persisting = persisting_of(loader)
        positions = persisting[1].last_positions() if persisting else []
        if self.open.current:
            ending, earlier = self.open.current.order.ending(), self.open.current.carried_over()
        self._epoch, self._number = role.epoch, self._next_number()
        if persisting and loader.sample_seed is None:
            self._number = max(self._number, persisting[1].progress.number + 1)
        self.open.current = None  # which closes a stream that was left, before it is opened again
        order, tracker = self._order(loader), None
        number = self._number_of(loader, role, self._number, order)
        seed = order.begin(
            new_seed=not persisting, has_workers=loader.num_workers > 0, earlier=ending
        )
        if starting.has_processes(loader):
            job = self._job(loader)
            workers = persisting[0] if persisting else starting.start_processes(loader, job, seed)
        else:
            tracker = Tracker(self._job(loader), in_worker=False, earlier=earlier)
            workers = persisting[0] if persisting else self._start_here(loader, tracker, seed)
            if workers.inline:
                tracker.begin_pass(workers.inline.fetcher)
            positions = [earlier] if earlier else []
        positions = of_a_finished_pass(positions)
        epoch = self._run(loader, number, role, workers, order, positions, tracker)
        if persisting:
            persisting[1].abandon(epoch)
        self.open.add(epoch.progress, replaces=bool(persisting))
        return epoch

    def _start_here(self, loader: Any, tracker: Tracker, seed: int) -> Workers:
        self._blocks = self._blocks or BlockPool()
        return starting.start_here(loader, self._job(loader), self._blocks, tracker, seed)

    def _run(
        self,
        loader: Any,
        number: int,
        role: Role,
        workers: Workers,
        order: Order,
        positions: list[Position],
        tracker: Tracker | None,
        redo: Sequence[Draw] = (),
        next_worker: int = 0,
    ) -> Epoch:
        positions = positions or [Position()] * max(1, loader.num_workers)
        waiting, seed = collections.deque(redo), workers.base_seed
        progress = Progress(number, role, order, seed, positions, tracker, waiting, next_worker)
        rules = Rules(
            workers=loader.num_workers,
            prefetch=loader.prefetch_factor or 1,
            lookahead=loader.lookahead if loader.num_workers else 0,
            in_order=loader.in_order,
            persistent=loader.persistent_workers and loader.num_workers > 0,
            timeout_s=loader.timeout,
            skip_errors=loader.skip_errors,
            pins_inline=loader.pin_memory and not loader.num_workers and can_pin(),
            promised=private.promised_length(loader) if is_stream(loader) else None,
        )
        epoch = Epoch(rules, workers, progress, index_sampler(loader))
        if rules.persistent:
            loader._iterator = workers, epoch
        return epoch
