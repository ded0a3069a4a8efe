"""`SharedCache` keeps a value for each index, in RAM that workers and ranks fill together.

Its anonymous file has a header, a table with the offset of each index's record, and the records.
A writer reserves its room under a lock that the kernel frees when it dies, writes the record, and
only then enters the offset. So whenever one is killed, no reader sees half a record.
"""

import fcntl
import mmap
import os
import pickle
import sys
import threading
from array import array
from contextlib import suppress
from multiprocessing import context, reduction
from typing import Any, NamedTuple

import numpy as np
import torch.distributed as dist

from loaderbench.kit.loading import private
from loaderbench.kit.sharing import encoding
from loaderbench.kit.sharing.anonymous import anonymous_file, node_key, offer_of, opened_offer

_USED, _LIMIT, _IS_FULL, _IS_CLOSED, _NEXT_CHECK = range(5)
_RANKS = 64
_TRUST_START, _TABLE_START = 4096, 4096 + _RANKS**2
_ALIGNMENT = 64
_HEAD = 3
"""A record begins with so many numbers: its size, its writer's rank, and its number of parts."""


class Found(NamedTuple):
    value: Any
    writer: int


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _reattach(duplicate: Any, length: int, rank: int) -> "SharedCache":
    cache = SharedCache.__new__(SharedCache)
    cache._attach(duplicate.detach(), length, rank)
    return cache


class SharedCache:
    """This cache holds values for the indices below `length`, in at most `ram_bytes`.

    Make it before the workers start. Each `get` gives a new copy, which may be written in place.
    Once it is full, it keeps what it has. It needs Linux or macOS.

    >>> cache = SharedCache(10, ram_bytes=2**20)
    >>> cache.put(3, np.ones(2)), cache.get(3).tolist(), cache.get(4)
    (True, [1.0, 1.0], None)
    """

    def __init__(self, length: int, ram_bytes: int) -> None:
        with anonymous_file("loaderbench-shared-cache") as file:
            file.truncate(_aligned(_TABLE_START + 8 * length))
            self._attach(os.dup(file.fileno()), length, 0)
        self.limit = ram_bytes

    @classmethod
    def per_node(cls, name: str, length: int, ram_bytes: int) -> "SharedCache":
        """Return the cache that all ranks of this node share under `name`.

        No rank waits for another. One that cannot open the first one's memory has its own.
        """
        cache = cls(length, ram_bytes)
        if sys.platform != "linux" or not (dist.is_available() and dist.is_initialized()):
            return cache
        key = f"loaderbench cache {node_key()} {name} {length}"
        ours = pickle.dumps(offer_of(own := cache._descriptor)).hex()
        first = private.default_store().compare_set(key, "", ours).decode()
        cache._rank = dist.get_rank() % _RANKS
        if first != ours:
            with suppress(OSError):
                descriptor = opened_offer(pickle.loads(bytes.fromhex(first)), os.O_RDWR)
                cache._attach(descriptor, length, cache._rank)
                os.close(own)
        return cache

    def _attach(self, descriptor: int, length: int, rank: int) -> None:
        self._descriptor, self._length, self._rank = descriptor, length, rank
        self._start = _aligned(_TABLE_START + 8 * length)
        memory = memoryview(mmap.mmap(descriptor, self._start))
        self._header = memory[:_TRUST_START].cast("q")
        self._trust = memory[_TRUST_START:_TABLE_START]
        self._offsets = memory[_TABLE_START:].cast("q")[:length]
        self._locks: dict[int, threading.Lock] = {}

    def __del__(self, close: Any = os.close) -> None:
        if hasattr(self, "_descriptor"):
            close(self._descriptor)

    def __reduce__(self) -> tuple[Any, ...]:
        """Share the cache with a process that is being started. Any other copy is empty."""
        if context.get_spawning_popen() is None:
            return SharedCache, (self._length, self.limit)
        return _reattach, (reduction.DupFd(self._descriptor), self._length, self._rank)

    def __len__(self) -> int:
        return self._length

    def __contains__(self, index: int) -> bool:
        return bool(self._offsets[index])

    @property
    def used_bytes(self) -> int:
        return self._header[_USED]

    @property
    def limit(self) -> int:
        return self._header[_LIMIT]

    @limit.setter
    def limit(self, ram_bytes: int) -> None:
        self._header[_LIMIT] = ram_bytes

    @property
    def is_full(self) -> bool:
        """This is true once a value of a usual size has found no room."""
        return bool(self._header[_IS_FULL])

    @property
    def is_closed(self) -> bool:
        return bool(self._header[_IS_CLOSED])

    def close(self) -> None:
        """Make the cache give and take nothing from now on, in every process."""
        self._header[_IS_CLOSED] = 1

    @property
    def next_check(self) -> float:
        """All processes share this time, before which none needs to look for stale values."""
        return self._header[_NEXT_CHECK] / 1000

    @next_check.setter
    def next_check(self, seconds: float) -> None:
        self._header[_NEXT_CHECK] = int(seconds * 1000)

    def trusts(self, writer: int) -> bool:
        """Tell whether this rank is known to make the same values as the rank `writer`."""
        return writer == self._rank or bool(self._trust[self._rank * _RANKS + writer])

    def trust(self, writer: int) -> None:
        self._trust[self._rank * _RANKS + writer] = 1

    def _reserve(self, size: int) -> int | None:
        # A lock on a file belongs to the whole process, so its threads need one of their own.
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            fcntl.lockf(self._descriptor, fcntl.LOCK_EX)
            try:
                used = self._header[_USED]
                if used + size > self.limit:
                    self._header[_IS_FULL] |= 10 * used >= 9 * self.limit
                    return None
                self._header[_USED] = used + size
                return self._start + used
            finally:
                fcntl.lockf(self._descriptor, fcntl.LOCK_UN)

    def put(self, index: int, value: Any) -> bool:
        """Keep a copy of a value, unless the index has one. Return whether the index has one."""
        if self.is_closed or index in self:
            return not self.is_closed
        parts = encoding.encoded(value)
        head = array("q", [0, self._rank, len(parts), *(part.nbytes for part in parts)])
        parts.insert(0, memoryview(head).cast("B"))
        head[0] = sum(_aligned(part.nbytes) for part in parts)
        if (offset := self._reserve(head[0])) is None:
            return False
        start = offset
        for part in parts:
            written = 0
            while written < part.nbytes:  # one call writes less than 2 GiB
                written += os.pwrite(self._descriptor, part[written:], start + written)
            start += _aligned(part.nbytes)
        self._offsets[index] = offset
        return True

    def look_up(self, index: int) -> Found | None:
        if self.is_closed or not (offset := self._offsets[index]):
            return None
        size, writer, count = array("q", os.pread(self._descriptor, 8 * _HEAD, offset))
        record, read = np.empty(size, np.uint8).data, 0
        while read < size and (more := os.preadv(self._descriptor, [record[read:]], offset + read)):
            read += more
        start, parts = _aligned(8 * (_HEAD + count)), []
        for length in record[8 * _HEAD : 8 * (_HEAD + count)].cast("q"):
            parts.append(record[start : start + length])
            start += _aligned(length)
        return Found(encoding.decoded(parts), writer)

    def get(self, index: int, default: Any = None) -> Any:
        """Return a new copy of the index's value, or `default` if it has none."""
        found = self.look_up(index)
        return default if found is None else found.value
