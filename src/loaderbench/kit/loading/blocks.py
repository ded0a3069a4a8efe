"""A block of memory is used again once no tensor, view or array refers to it any more.

New memory costs a page fault for every 4 KiB, which can outweigh the reading of a sample.
"""

import collections
import ctypes
import itertools
import math
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.multiprocessing.reductions import StorageWeakRef

LEAST_BYTES = 32 * 1024
"""Anything smaller is cheaper to copy than to keep track of."""
MOST_WASTE = 4
"""A block serves requests down to this fraction of its size."""
IDLE_BATCHES = 64
"""A block that has not been needed for this many batches is given back to the system."""

_forks: list[None] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lambda: _forks.append(None))


_tied: collections.deque[tuple[StorageWeakRef, Any]] = collections.deque()
_TIES_CHECKED = 32


def tie(tensor: torch.Tensor, buffer: Any) -> Any:
    """Make the tensor's storage keep `buffer` alive for as long as it lives, and return it.

    `share_memory_`, which a queue calls, moves a storage to other memory and lets go of the old,
    although a NumPy array of the tensor still points there. Such an array does hold the storage.
    """
    storage = tensor.untyped_storage()
    if storage is tensor.untyped_storage():
        storage.first_memory = buffer  # type: ignore[attr-defined]
        return storage
    # Before torch 2.2, a storage's Python object does not last, so the storage has to be watched.
    with suppress(IndexError):
        for _ in range(min(len(_tied), _TIES_CHECKED)):
            if not (oldest := _tied.popleft())[0].expired():
                _tied.append(oldest)
    _tied.append((StorageWeakRef(storage), buffer))
    return storage


def as_tensor(buffer: Any, dtype: torch.dtype, shape: Sequence[int]) -> torch.Tensor:
    """Return a tensor on `buffer` that keeps it alive. It is no view, so `detach_` works."""
    if not len(buffer):
        return torch.empty(shape, dtype=dtype)
    tensor = torch.frombuffer(buffer, dtype=dtype).resize_(shape)
    tie(tensor, buffer)
    return tensor


def address_of(writable: Any) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(writable))


@dataclass(eq=False)
class Block:
    number: int
    memory: np.ndarray
    last_used: int = 0
    holders: int = 0
    """This process counts while it has a lease, and so does one that the block was sent to."""


class Leases:
    """This class hands out a block's memory, and notices when the last reference to it has gone."""

    def __init__(self) -> None:
        self._open: dict[int, tuple[weakref.ref[np.ndarray], Block, int]] = {}
        self._ended: collections.deque[weakref.ref[np.ndarray]] = collections.deque()

    def lend(self, block: Block, size: int) -> memoryview:
        part = block.memory[:size]
        # A callback written in Python would swallow a Ctrl-C that arrives while it runs.
        watch = weakref.ref(part, self._ended.append)
        self._open[id(watch)] = watch, block, len(_forks)
        return part.data

    def ended(self) -> Iterator[tuple[Block, bool]]:
        """Yield each block that came back, and whether a forked child may still use it."""
        while self._ended:
            _, block, forks = self._open.pop(id(self._ended.popleft()))
            yield block, forks != len(_forks)


def private_memory(number: int, size: int) -> np.ndarray:
    return torch.empty(size, dtype=torch.uint8).numpy()


class BlockPool:
    """`allocate(number, size)` makes a block's memory, and `forget(number)` hears of its end."""

    def __init__(
        self,
        allocate: Callable[[int, int], np.ndarray] = private_memory,
        forget: Callable[[int], None] = lambda number: None,
    ) -> None:
        self._allocate, self._forget = allocate, forget
        self._leases, self._lock = Leases(), threading.Lock()
        self._spare: list[Block] = []
        self._numbers, self._batch = itertools.count(), 0
        self.fresh: dict[int, Block] = {}
        """This maps addresses to the blocks that were taken for the current batch."""

    def next_batch(self) -> None:
        with self._lock:
            self._batch += 1
            self.fresh.clear()
            while self._spare and self._spare[0].last_used < self._batch - IDLE_BATCHES:
                self._forget(self._spare.pop(0).number)

    def take(self, size: int) -> memoryview:
        with self._lock:
            for ended, _ in self._leases.ended():
                self.release(ended)
            fitting = (b for b in reversed(self._spare) if 1 <= len(b.memory) / size <= MOST_WASTE)
            if block := next(fitting, None):
                self._spare.remove(block)
            else:
                # Rounded up, so that ragged batches fit it. Pages that are not touched are free.
                number = next(self._numbers)
                block = Block(number, self._allocate(number, 1 << (size - 1).bit_length()))
            block.holders = 1
            self.fresh[address_of(block.memory)] = block
            return self._leases.lend(block, size)

    def empty(self, shape: Sequence[int], dtype: torch.dtype, itemsize: int) -> torch.Tensor:
        size = math.prod(shape) * itemsize
        return as_tensor(self.take(size) if size else b"", dtype, shape)

    def release(self, block: Block) -> None:
        block.holders -= 1
        if not block.holders:
            block.last_used = self._batch
            self._spare.append(block)
