"""This module holds all that the loader reads of Lightning, which it never imports."""

import datetime
import inspect
import itertools
import math
import pickle
import sys
import weakref
from contextlib import suppress
from typing import Any

import torch.distributed

from loaderbench.kit.loading import private, stateful
from loaderbench.kit.loading.order import samplers_of, tell_epoch
from loaderbench.kit.loading.trainers import Script, callers_in, reading

WAIT_FOR_RANKS = datetime.timedelta(seconds=10)
_interrupted_saves = itertools.count()


def calling_trainer() -> tuple[str, Any] | None:
    """Return the package and the Trainer whose training loaders are making this call.

    A hook that looks at the data, or a validation loop, does not come through their
    `CombinedLoader`.
    """
    for package in ("lightning.pytorch", "pytorch_lightning"):
        callers = list(callers_in(package))
        with reading(package):
            trainers = (one for one in callers if isinstance(one, sys.modules[package].Trainer))
            if trainer := next(trainers, None):
                combined = trainer.fit_loop._combined_loader
                if combined is not None and any(one is combined for one in callers):
                    return package, trainer
    return None


def trainer_of(loader: Any) -> Script | None:
    if not (found := calling_trainer()):
        return None
    package, trainer = found
    with reading(package):
        if any(one is loader for one in trainer.fit_loop._combined_loader.flattened):
            return Lightning(package, trainer.fit_loop, loader)
    return None


def _takes_the_iterator(module: Any) -> bool:
    """Tell whether `training_step` fetches its own batches, so that none is prefetched."""
    return "dataloader_iter" in inspect.signature(module.training_step).parameters


class Lightning(Script):
    longest_look, is_lightning = 0, True

    def __init__(self, package: str, loop: Any, loader: Any) -> None:
        self._package, self._loop, self._samplers = package, weakref.ref(loop), samplers_of(loader)
        prefetches = not _takes_the_iterator(loop.trainer.lightning_module)
        self._prefetched = loop._data_fetcher.prefetch_batches if prefetches else 0
        self.most_unused = self._prefetched + 1
        self._counters()  # so that a version without them fails now, and not at a checkpoint

    def _counters(self) -> tuple[int, bool, bool]:
        """Return the interrupted steps, whether Lightning prefetches, and whether it is done."""
        if not (loop := self._loop()):
            return 0, False, False
        with reading(self._package):
            batches, most = loop.epoch_loop.batch_progress, loop.max_batches
            interrupted = batches.current.ready - batches.current.processed
            is_last = batches.is_last_batch
            is_done = is_last or 0 < most <= batches.current.processed
            return interrupted, most == math.inf and not is_last, is_done and interrupted <= 0

    def unused(self, delivered: int) -> int:
        interrupted, prefetches, _ = self._counters()
        return min(delivered, interrupted + (self._prefetched if prefetches else 0))

    def has_finished(self) -> bool:
        return self._counters()[2]

    def epoch(self) -> int:
        loop: Any = self._loop()
        with reading(self._package):
            return int(loop.trainer.current_epoch)

    def epoch_to_restore(self) -> int | None:
        loop: Any = self._loop()
        with reading(self._package):
            return loop.epoch_progress.current.started if self.has_finished() else None

    def before_resuming(self, epoch: int) -> None:
        """Tell the samplers the epoch that is resumed.

        Lightning would set the epoch only after the workers have drawn their first indices.
        """
        tell_epoch(self._samplers, epoch)

    def withheld_state(self, loader: Any) -> dict[str, Any] | None:
        """Return the loader's state that Lightning has read and will not load, or None.

        Lightning does not load the loaders' states from a checkpoint at the end of an epoch.
        """
        loop: Any = self._loop()
        with reading(self._package):
            states = loop._combined_loader_states_to_load
            loaders = [one for one in loop._combined_loader.flattened if stateful.has_state(one)]
        if len(states) != len(loaders):
            return None
        at = [one is loader for one in loaders].index(True)
        state, states[at] = states[at], {}
        return state if "format_version" in state else None


def states_of_all_ranks(trainer: Any, state: dict[str, Any]) -> list[Any]:
    """Return the loader's state on every rank.

    Lightning stores the first rank's checkpoint and gives it to all, so it holds every state. Once
    training has failed, a rank may be saving alone. It then waits only briefly for the others.
    """
    states: list[Any] = [None] * torch.distributed.get_world_size()
    if not trainer.interrupted:
        torch.distributed.all_gather_object(states, state)
        return states
    name = f"loaderbench/{next(_interrupted_saves)}/{trainer.global_step}"
    store, keys = private.default_store(), [f"{name}/{rank}" for rank in range(len(states))]
    with suppress(RuntimeError):  # a rank has not come, or the store's host has gone
        store.set(keys[torch.distributed.get_rank()], pickle.dumps(state))
        store.wait(keys, WAIT_FOR_RANKS)
        states = [pickle.loads(store.get(key)) for key in keys]
    return states
