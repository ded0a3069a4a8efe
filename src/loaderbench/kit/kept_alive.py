"""Running a pipeline on from one epoch into the next, as persistent workers do."""

import copy
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

NextEpoch = Callable[[], Iterable[Any]]


class Passes:
    """The epochs of `batch_sampler`, one for each iteration.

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
    """`stage`, for a pipeline that would drop a failed batch. `KeptAlive` raises the error.

    >>> error = returning_errors(int)("x")
    """

    def guarded(item: Any) -> Any:
        try:
            return stage(item)
        except Exception as error:
            return error

    return guarded


class KeptAlive:
    """A loader whose pipeline starts with the first epoch, and again only after a `break`.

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
