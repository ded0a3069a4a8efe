"""A loader's passes over its data: beginning one, and counting the epochs among them."""

import collections
import os
from typing import Any

from torch.utils.data import IterableDataset

from loaderbench.kit.loading import private, starting
from loaderbench.kit.loading.blocks import BlockPool
from loaderbench.kit.loading.bookkeeper import Bookkeeper
from loaderbench.kit.loading.epoch import Epoch, Rules, Workers
from loaderbench.kit.loading.local import InlinePool
from loaderbench.kit.loading.order import Draw, Order, length_of
from loaderbench.kit.loading.pinning import can_pin
from loaderbench.kit.loading.places import Place
from loaderbench.kit.loading.progress import Progress
from loaderbench.kit.loading.trainers import Accelerate, Script

State = dict[str, Any]


def _indices(loader: Any) -> Any:
    return loader.sampler if loader.batch_sampler is None else loader.batch_sampler


def order_of(loader: Any) -> Order:
    return Order(_indices(loader), loader.generator, loader.dataset)


def is_stream(loader: Any) -> bool:
    return isinstance(loader.dataset, IterableDataset)


def persisting_of(loader: Any) -> tuple[Workers, Epoch] | None:
    """It is kept under torch's own name, which Lightning clears to stop the workers."""
    kept = loader._iterator
    return kept if kept and kept[0].pool and kept[0].pid == os.getpid() else None


def of_a_pass_that_is_over(places: list[Place]) -> list[Place]:
    return [place._replace(is_earlier=True) for place in places]


class Passes:
    """It is given the loader in each call, as a cycle would keep persistent workers alive."""

    def __init__(self) -> None:
        self.progress: Progress | None = None
        self.told_epoch: int | None = None
        """What `set_epoch` has said since the latest pass began."""
        self._count = self._epoch = 0
        self._cut_at: int | None = None
        """After how many batches the script last ended an epoch early."""
        self._trainer = Script()
        self._blocks: BlockPool | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"progress": None, "_blocks": None, "_trainer": Script()}

    def _used(self, progress: Progress) -> int:
        return progress.delivered - self._trainer.unused(progress.delivered)

    def _is_complete(self, loader: Any, progress: Progress) -> bool:
        if progress.ended or progress.pending or is_stream(loader):
            return progress.ended
        length = length_of(loader)
        return progress.order.ended or (length is not None and progress.order.drawn >= length)

    def _next_epoch(self, loader: Any) -> int:
        if self.told_epoch is not None:
            return self.told_epoch
        if not (progress := self.progress):
            return self._epoch
        has_finished = self._is_complete(loader, progress) or self._trainer.has_finished()
        return self._epoch + (has_finished or self._used(progress) > self._trainer.longest_look)

    def _note_the_end(self, loader: Any) -> None:
        progress = self.progress
        if progress and not self._is_complete(loader, progress):
            used = self._used(progress)
            self._cut_at = used if used > self._trainer.longest_look else self._cut_at
        self._epoch, self.told_epoch = self._next_epoch(loader), None

    def _begin_anew(
        self, loader: Any, ending: State | None = None, earlier: Place | None = None
    ) -> Epoch:
        """`ending` and `earlier` say how the pass before left the samplers and the own Dataset."""
        persisting = persisting_of(loader)
        places = persisting[1].last_places() if persisting else None
        if self.progress:
            ending = self.progress.order.ending()
            if self.progress.places[0].leads_on:
                earlier = self.progress.current_places()[0]
        self.progress = None  # which closes a stream that was left, before it is opened again
        order = order_of(loader)
        seed = (
            order.begin(new_seed=not persisting, has_workers=loader.num_workers > 0, earlier=ending)
            or 0
        )
        if persisting and starting.has_processes(loader):
            assert places
            epoch = self._run(loader, persisting[0], order, of_a_pass_that_is_over(places))
        elif starting.has_processes(loader):
            epoch = self._run(loader, starting.start_processes(loader, seed), order)
        else:
            keeper = Bookkeeper(loader.dataset, in_worker=False, earlier=earlier)
            workers = persisting[0] if persisting else self._start_here(loader, keeper, seed)
            if isinstance(workers.pool, InlinePool):
                keeper.begin_pass(workers.pool.fetcher)
            places = of_a_pass_that_is_over([earlier]) if earlier else None
            epoch = self._run(loader, workers, order, places, keeper=keeper)
        if persisting:
            persisting[1].abandon(epoch)
        return epoch

    def _start_here(self, loader: Any, keeper: Bookkeeper, seed: int) -> Workers:
        self._blocks = self._blocks or BlockPool()
        return starting.start_here(loader, self._blocks, keeper, seed)

    def _run(
        self,
        loader: Any,
        workers: Workers,
        order: Order,
        places: list[Place] | None = None,
        *,
        keeper: Bookkeeper | None = None,
        redo: list[Draw] | None = None,
        turn: int = 0,
    ) -> Epoch:
        if isinstance(self._trainer, Accelerate):  # which builds a new loader to skip batches
            self._count = max(self._count, self._trainer.iteration)
        places = places or [Place()] * max(1, loader.num_workers)
        steps: Any = collections.deque(maxlen=self._trainer.most_unused * 2)
        self.progress = Progress(
            self._count, order, workers.base_seed, places, keeper, steps, turn=turn
        )
        self._count += 1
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
        epoch = Epoch(rules, workers, self.progress, _indices(loader), redo or [])
        if rules.persistent:
            loader._iterator = workers, epoch
        return epoch
