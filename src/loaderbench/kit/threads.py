"""`ThreadLoader` is a loader whose threads write samples straight into batch buffers."""

import collections
import inspect
import itertools
import os
import pickle
import queue
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, default_collate

from loaderbench.kit.loading.blocks import BlockPool
from loaderbench.kit.loading.fetch import reads_together
from loaderbench.kit.loading.order import length_of
from loaderbench.kit.loading.private import pin_memory
from loaderbench.kit.loading.thread_pool import ThreadPool


class SampleError(RuntimeError):
    """Loading one sample failed. `index` says which, and `__cause__` says why.

    >>> SampleError(7, OSError("gone")).index
    7
    """

    def __init__(self, index: Any, cause: BaseException) -> None:
        super().__init__(f"sample {index!r}: {type(cause).__name__}: {cause}")
        self.index, self.__cause__ = index, cause

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            cause = pickle.loads(pickle.dumps(self.__cause__))
        except Exception:
            cause = RuntimeError(repr(self.__cause__))
        return type(self), (self.index, cause), vars(self) | {"args": self.args}


def _own_read_into(dataset: Any) -> Callable[[Any, Any], None] | None:
    """Return the Dataset's `read_into`, or None if it has none or that would bypass `__getitem__`.

    It might then read other samples. That is so if a wrapper only forwards it, or a subclass
    overrides `__getitem__` or `__getitems__` alone.
    """
    if inspect.getattr_static(dataset, "read_into", None) is None:
        return None
    read_into = dataset.read_into
    if getattr(read_into, "__self__", dataset) is not dataset and hasattr(dataset, "__getitem__"):
        return None
    for kind in type(dataset).__mro__:
        if "read_into" in vars(kind):
            break
        if {"__getitem__", "__getitems__"} & vars(kind).keys() and hasattr(kind, "read_into"):
            return None
    return read_into


def _map(function: Callable[[Any], Any], tree: Any) -> Any:
    """Apply `function` to each leaf of `tree`.

    Containers come out as `default_collate` makes them: a plain tuple becomes a list.
    """
    if isinstance(tree, Mapping):
        return {key: _map(function, value) for key, value in tree.items()}
    if isinstance(tree, tuple | list):
        parts = [_map(function, value) for value in tree]
        return type(tree)(*parts) if hasattr(tree, "_fields") else parts
    return function(tree)


def _like(value: Any) -> torch.Tensor:
    if not isinstance(value, torch.Tensor | np.ndarray | np.number | np.bool_ | int | float):
        raise TypeError(f"a batch buffer takes tensors, arrays and numbers, not {type(value)}")
    return torch.from_numpy(default_collate([value]).numpy()[0, ...])


def _copy(out: Any, sample: Any) -> None:
    if isinstance(out, np.ndarray):
        array = np.asarray(sample)
        if array.shape != out.shape:  # NumPy would broadcast it
            raise ValueError(f"it has shape {array.shape} where the first has {out.shape}")
        np.copyto(out, array, casting="safe")
    elif len(out) != len(sample):
        raise ValueError(f"it has {len(sample)} parts where the first has {len(out)}")
    else:
        for key in out if isinstance(out, dict) else range(len(out)):
            _copy(out[key], sample[key])


class _Batch:
    def __init__(self, indices: list[Any], buffers: Any) -> None:
        self.indices, self.tensors = indices, buffers
        self.arrays = _map(torch.Tensor.numpy, buffers)
        self.outcomes: queue.SimpleQueue[dict[int, BaseException]] = queue.SimpleQueue()
        self._errors: dict[int, BaseException] = {}
        self._left, self._lock = len(indices), threading.Lock()

    def load(self, row: int, read_into: Callable[[Any, Any], None]) -> None:
        try:
            read_into(self.indices[row], _map(lambda array: array[row, ...], self.arrays))
        except BaseException as error:
            self._errors[row] = error
        with self._lock:
            self._left -= 1
            if not self._left:
                self.outcomes.put(self._errors)

    def result(self) -> Any:
        errors = self.outcomes.get()
        if errors:
            raise SampleError(self.indices[min(errors)], errors[min(errors)])
        tensors, self.tensors, self.arrays = self.tensors, None, None
        return tensors


class _WholeBatch:
    """This batch is read by one call of `__getitems__`."""

    def __init__(self, indices: list[Any]) -> None:
        self.indices = indices
        self._outcome: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()

    def load(self, dataset: Any, pin: bool) -> None:
        try:
            batch = default_collate(dataset.__getitems__(self.indices))
            self._outcome.put((pin_memory(batch) if pin else batch, None))
        except BaseException as error:
            self._outcome.put((None, error))

    def result(self) -> Any:
        batch, error = self._outcome.get()
        if error is not None:
            raise SampleError(self.indices, error)
        return batch


class _Witness:
    """A witness keeps an epoch's first sample.

    If that changes, the threads are writing over each other's samples.
    """

    def __init__(self, sample: Any) -> None:
        self._sample, self._contents = sample, self._read(sample)

    @staticmethod
    def _read(sample: Any) -> Any:
        return _map(lambda value: np.asarray(value).tobytes(), sample)

    def check(self, dataset: Any) -> None:
        if self._read(self._sample) != self._contents:
            raise RuntimeError(
                f"{type(dataset).__name__} writes each sample over the one before, so threads "
                "would mix them up. Return new arrays, or pass threads=1."
            )


class _Keys:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitems__(self, indices: Iterable[Any]) -> list[Any]:
        return list(indices)


class ThreadLoader:
    """This loader gives the batches of a `DataLoader` with the same arguments, in the same order.

    A data set that draws random numbers needs generators of its own for that to hold, as threads
    share the global ones.

    A sample is a tensor, an array or a number, or tuples, lists and dicts of them, with the same
    shapes throughout. `dataset[index]` is copied into its batch. To save that copy, give the data
    set an `example` sample and a method `read_into(index, out)`, where `out` is laid out like the
    example and holds NumPy views of the batch. Several threads call the data set at once.

    `prefetch` is the number of batches prepared ahead, whatever the number of threads.

    >>> [batch.tolist() for batch in ThreadLoader(range(3), batch_size=2, threads=2)]
    [[0, 1], [2]]
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        *,
        threads: int | None = None,
        prefetch: int = 2,
        drop_last: bool = False,
        pin_memory: bool = False,
        generator: torch.Generator | None = None,
    ) -> None:
        self.dataset, self.prefetch = dataset, prefetch
        self.threads = torch.get_num_threads() if threads is None else threads
        if self.threads < 1 or prefetch < 1:
            raise ValueError("threads and prefetch must be at least 1")
        if isinstance(dataset, IterableDataset) or (batch_size is None and not batch_sampler):
            raise TypeError("ThreadLoader needs a data set that takes indices, and a batch size")
        self._pin = pin_memory and torch.cuda.is_available()
        self._order: DataLoader[Any] = DataLoader(
            _Keys(dataset),  # type: ignore[arg-type]
            batch_size,
            shuffle,
            sampler,
            batch_sampler,
            collate_fn=list,
            drop_last=drop_last,
            generator=generator,
        )
        self.sampler, self.batch_sampler = self._order.sampler, self._order.batch_sampler
        self._blocks: BlockPool | None = None

    def __len__(self) -> int:
        return len(self._order)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_blocks": None}

    def _buffer(self, like: torch.Tensor, rows: int) -> torch.Tensor:
        shape = (rows, *like.shape)
        if self._pin:  # only torch's allocator knows when a copy to the GPU is done with a block
            return torch.empty(shape, dtype=like.dtype, pin_memory=True)
        assert self._blocks
        return self._blocks.empty(shape, like.dtype, like.element_size())

    def _batches(self, order: Iterator[list[Any]], pool: ThreadPool) -> Iterator[Any]:
        """Yield each batch that the threads have been given, and a witness while one is needed."""
        direct, layout, witness = _own_read_into(self.dataset), None, None
        blocks = self._blocks = self._blocks or BlockPool()
        reads_whole_batches = not direct and reads_together(self.dataset)
        for indices in order:
            if not indices:
                raise ValueError("the batch sampler gave an empty batch")
            if reads_whole_batches:
                whole = _WholeBatch(indices)
                pool.calls.put((whole.load, (self.dataset, self._pin)))
                yield whole, None
                continue
            is_first = layout is None
            if is_first:  # each epoch asks anew, as the shapes may have changed
                try:
                    first = self.dataset.example if direct else self.dataset[indices[0]]
                    layout = _map(_like, first)
                except Exception as error:
                    raise SampleError(indices[0], error) from error
            blocks.next_batch()
            batch = _Batch(indices, _map(partial(self._buffer, rows=len(indices)), layout))
            rows = range(len(indices))
            if is_first and not direct:
                batch.load(0, lambda _, out, sample=first: _copy(out, sample))  # type: ignore[misc]
                rows, witness = rows[1:], _Witness(first) if self.threads > 1 else None
            for row in rows:
                pool.calls.put((batch.load, (row, direct or self._copy_into)))
            yield batch, witness
            if len(indices) > 1 or not is_first:  # another sample has been read by then
                witness = None

    def _copy_into(self, index: Any, out: Any) -> None:
        _copy(out, self.dataset[index])

    def __iter__(self) -> Iterator[Any]:
        """Start an epoch.

        As in torch, this call draws from the generator, and the first `next` shuffles.
        """
        return self._epoch(iter(self._order))

    def _epoch(self, order: Iterator[list[Any]]) -> Iterator[Any]:
        pool, pid = ThreadPool(self.threads), os.getpid()
        stop = weakref.finalize(pool, pool.stop)  # at exit too, if the iterator is still held
        try:
            batches = self._batches(order, pool)
            # A sampler draws once more as it ends, which must wait until the loop asks for the end.
            for stretch in (itertools.islice(batches, length_of(self._order)), batches):
                pending = collections.deque(itertools.islice(stretch, self.prefetch))
                while pending:
                    pending.extend(itertools.islice(stretch, 1))
                    yield self._checked(*pending.popleft())
                    if os.getpid() != pid:  # a fork copies no thread but its caller
                        raise RuntimeError(
                            "a forked child cannot go on with an epoch: call iter(loader) in it"
                        )
        finally:
            stop()

    def _checked(self, batch: _Batch | _WholeBatch, witness: _Witness | None) -> Any:
        tensors = batch.result()
        if witness:
            witness.check(self.dataset)
        return tensors
