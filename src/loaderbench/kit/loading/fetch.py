"""A fetcher reads and collates the samples of one batch, wherever that runs."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch.utils.data import IterableDataset, Subset, default_collate

from loaderbench.kit.loading.failures import Skipped, blame
from loaderbench.kit.loading.rngs import RngSearch
from loaderbench.kit.loading.seeds import seed_from
from loaderbench.kit.loading.stacking import Stacker
from loaderbench.kit.loading.state import Changes

PLAIN_BATCHES = 16
"""After a sample with no large array, so many batches are read before one is looked for again."""


@dataclass(frozen=True)
class Job:
    """A job holds what all batches of a loader have in common."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    batched: bool
    drop_last: bool
    skips_errors: bool
    sample_seed: int | None
    search: RngSearch


class Task(NamedTuple):
    epoch: int
    number: int
    indices: Any
    """This is one index if the loader does not batch. For a stream, only their number counts."""


@dataclass
class Result:
    number: int
    batch: Any = None
    has_batch: bool = False
    exhausted: bool = False
    """This says whether the worker's copy of an iterable Dataset has ended."""
    error: Any = None
    skipped: list[Skipped] = field(default_factory=list)
    changes: Changes | None = None
    """These say how this batch has moved the position of its Dataset."""


def reads_together(dataset: Any) -> bool:
    """Tell whether a Dataset reads a whole batch in one call of `__getitems__`.

    A `Subset`, as `random_split` makes, has `__getitems__` even where it only loops.
    """
    if type(dataset) is Subset:
        return hasattr(dataset, "__getitems__") and reads_together(dataset.dataset)
    return bool(getattr(dataset, "__getitems__", None))


class Fetcher:
    def __init__(self, job: Job, stacker: Stacker) -> None:
        self._job, self._stacker = job, stacker
        self._stacks = job.batched and job.collate_fn is default_collate
        self._iterable = isinstance(job.dataset, IterableDataset)
        self._reads_together = job.batched and reads_together(job.dataset)
        self.stream: Iterator[Any] | None = None
        self._position = self._plain_batches = 0
        self._is_plain = job.sample_seed is None and not job.skips_errors

    def begin_epoch(self) -> None:
        if self._iterable:
            self.stream, self._position = None, 0
            self.stream = iter(self._job.dataset)

    def fetch(self, task: Task) -> Result:
        job, result = self._job, Result(task.number)
        indices = task.indices if job.batched else [task.indices]
        try:
            if self._iterable:
                samples = self._next_batch(len(indices))
                result.exhausted = not samples or (job.drop_last and len(samples) < len(indices))
            elif self._reads_together:
                samples = self._read_together(task, result.skipped)
            elif self._is_plain and not self._may_place():
                samples = self._read_plainly(indices)
            else:
                indices = indices if hasattr(indices, "__len__") else list(indices)
                read = self._read_each(task.epoch, indices, job.dataset.__getitem__, result.skipped)
                samples = self._gather(read, len(indices))
            if not result.exhausted and not (result.skipped and not samples):
                result.batch, result.has_batch = self._collate(task, samples), True
        except Exception as error:
            result.error = error
        finally:
            if self._stacker.found_large_arrays:
                self._stacker.begin(0)
        return result

    def _collate(self, task: Task, samples: Any) -> Any:
        if self._job.sample_seed is not None:
            seed_from(self._job.sample_seed, task.epoch, "collate", task.indices)
        if self._stacks and self._stacker.found_large_arrays:
            return self._stacker.collate(samples)
        return self._job.collate_fn(samples if self._job.batched else samples[0])

    def _may_place(self) -> bool:
        self._plain_batches -= 1
        return self._stacks and self._plain_batches < 0

    def _read_plainly(self, indices: Any) -> list[Any]:
        dataset, samples, index = self._job.dataset, [], None
        try:
            for index in indices:
                samples.append(dataset[index])
        except StopIteration as error:  # which would end the epoch without a word
            raise RuntimeError(f"sample {index!r} raised StopIteration") from error
        except Exception as error:
            blame(error, index)
            raise
        return samples

    def _next_batch(self, count: int) -> list[Any]:
        if self.stream is None or self._may_place():
            return self._gather(self._next_samples(count), count)
        samples: list[Any] = []
        try:
            samples.extend(map(next, itertools.repeat(self.stream, count)))
        except Exception as error:
            blame(error, self._position + len(samples))
            raise
        finally:
            self._position += len(samples)
        if len(samples) < count:
            self.stream = None
        return samples

    def _gather(self, samples: Iterator[Any], most: int) -> list[Any]:
        gathered: list[Any] = []
        if self._stacks:
            self._stacker.begin(most)
            for sample in samples:
                if not gathered and not self._stacker.pays_for(sample):
                    gathered.append(sample)
                    self._plain_batches = PLAIN_BATCHES
                    break
                gathered.append(self._stacker.place(sample, len(gathered)))
                del sample  # so that the next one gets its memory
        gathered.extend(samples)
        return gathered

    def _read_each(
        self, epoch: int, indices: Any, read: Callable[[Any], Any], skipped: list[Skipped]
    ) -> Iterator[Any]:
        seed = self._job.sample_seed
        for index in indices:
            if seed is not None:
                seed_from(seed, epoch, index)
            try:
                yield read(index)
            except Exception as error:
                if not self._job.skips_errors or isinstance(error, MemoryError):
                    blame(error, index)
                    raise
                skipped.append(Skipped(index, f"{type(error).__name__}: {error}"))

    def _read_together(self, task: Task, skipped: list[Skipped]) -> Any:
        """Return what `__getitems__` gives for the task, which may be a whole batch."""
        read = self._job.dataset.__getitems__
        if self._job.sample_seed is not None:
            seed_from(self._job.sample_seed, task.epoch, task.indices)
        try:
            return read(task.indices)
        except Exception as error:
            if not self._job.skips_errors:
                blame(error, task.indices)
                raise
        good = self._read_each(task.epoch, task.indices, lambda i: (read([i]), i)[1], skipped)
        indices = list(good)
        return read(indices) if indices else []

    def _next_samples(self, count: int) -> Iterator[Any]:
        for _ in range(count):
            if self.stream is None:
                return
            try:
                yield next(self.stream)
            except StopIteration:
                self.stream = None
            except Exception as error:
                blame(error, self._position)
                raise
            self._position += 1
