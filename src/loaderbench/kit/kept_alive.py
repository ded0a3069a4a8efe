"""This module keeps a pipeline running between epochs, as persistent workers do."""

import copy
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

NextEpoch = Callable[[], Iterable[Any]]


class Passes:
    """Each iteration of this object gives the next epoch of `batch_sampler`.

    A pipeline reads ahead of the training loop's `set_epoch`, so this counts on a copy of its own.

    >>> batches = list(Passes([[0, 1], [2]]))
    """

    def __init__(self, batch_sampler: Any) -> None:
        self._batches = copy.copy(batch_sampler)
        self._epoch = getattr(getattr(batch_sampler, "sampler", None), "epoch", None)
        if self._epoch is not None:
            self._batches.sampler = copy.copy(batch_sampler.sampler)

    def __iter__(self) -> Iterator[list[int]]:
        if self._epoch is not None:
            self._batches.sampler.set_epoch(self._epoch)
            self._epoch += 1
        return iter(self._batches)


def returning_errors(stage: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wrap `stage` so that it returns an error, which `KeptAlive` then raises.

    A pipeline would otherwise drop the failed batch.

    >>> error = returning_errors(int)("x")
    """

    def guarded(item: Any) -> Any:
        try:
            return stage(item)
        except Exception as error:
            return error

    return guarded


class KeptAlive:
    """This loader starts its pipeline with the first epoch, and again only after a `break`.

    `start` builds the pipeline over `Passes`, and returns a function that gives its next epoch.

    >>> list(KeptAlive([[0, 1], [2]], lambda passes: lambda: map(sum, passes)))
    [1, 2]
    """

    def __init__(self, batch_sampler: Any, start: Callable[[Passes], NextEpoch]) -> None:
        self._batch_sampler, self._start = batch_sampler, start
        self._between_epochs: list[NextEpoch] = []
        weakref.finalize(self, self._between_epochs.clear)  # its threads end before Python does

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        waiting = self._between_epochs
        next_epoch = waiting.pop() if waiting else self._start(Passes(self._batch_sampler))
        for batch in next_epoch():
            if isinstance(batch, Exception):
                raise batch
            yield batch
            del batch  # or it would live until the next one has arrived
        waiting.append(next_epoch)
