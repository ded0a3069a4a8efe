"""`SharedList` is a read-only list that worker processes share instead of copying."""

import io
import mmap
import operator
import os
import pickle
import sys
import warnings
from array import array
from collections.abc import Callable, Iterable, Sequence
from multiprocessing import context, reduction
from typing import Any, TypeVar, overload

from loaderbench.kit.sharing.anonymous import anonymous_file, node_key, offer_of, opened_offer
from loaderbench.kit.sharing.selection import selected_indices

T = TypeVar("T")
_TEXT, _BYTES, _PICKLE = b"tbp"


class SharedList(Sequence[T]):
    """This read-only list keeps `items` in one buffer, with a table of offsets.

    The items are strings or any picklable objects.

    Reading an item writes no reference count into the buffer, so forked workers copy no pages.
    Spawned workers receive a descriptor, not the data. The buffer is an anonymous file: it takes
    no room in /dev/shm, and goes when its last user does, even after `kill -9`.

    >>> SharedList(["a.jpg", "b.jpg", "c.jpg"]).take([2, 0])
    ['c.jpg', 'a.jpg']
    """

    def __init__(self, items: Iterable[T]) -> None:
        _allow_in_checkpoints()
        file = anonymous_file("loaderbench-shared-list")
        offsets = array("q", [0])
        for item in items:
            if isinstance(item, str) and type(item) is str:  # a subclass keeps its class
                kind, encoded = _TEXT, item.encode("utf-8", "surrogatepass")
            elif isinstance(item, bytes) and type(item) is bytes:
                kind, encoded = _BYTES, item
            else:
                kind, encoded = _PICKLE, _pickled(item)
            offsets.append(offsets[-1] + file.write(b"%c%b" % (kind, encoded)))
        file.write(bytes(-offsets[-1] % offsets.itemsize))
        file.write(offsets)
        file.flush()
        with file:
            self._attach(os.dup(file.fileno()), len(offsets) - 1)

    @classmethod
    def per_node(cls, make: Callable[[], Iterable[T]]) -> "SharedList[T]":
        """Return one list for all ranks of a node: the first calls `make`, and the others attach.

        Every rank has to call this, after `init_process_group`. Without a process group, or away
        from Linux, it is `SharedList(make())`. A rank that may not open the first one's memory, as
        in another user namespace, warns and calls `make` itself.
        """
        import torch.distributed as dist

        if sys.platform != "linux" or not (dist.is_available() and dist.is_initialized()):
            return cls(make())

        def from_all(mine: Any) -> list[Any]:
            gathered = [None] * dist.get_world_size()
            dist.all_gather_object(gathered, mine)
            return gathered

        node = node_key()
        first = from_all(node).index(node)
        shared: SharedList[T] = cls.__new__(cls)
        try:
            if first == dist.get_rank():
                shared = cls(make())
        except Exception as error:  # the others must not wait for ever
            from_all(f"rank {first} could not make the list: {type(error).__name__}: {error}")
            raise
        mine = first == dist.get_rank()
        offers = from_all((offer_of(shared._descriptor), len(shared)) if mine else None)
        for failure in (offer for offer in offers if isinstance(offer, str)):
            raise RuntimeError(failure)
        try:
            if not mine:
                offer, length = offers[first]
                shared._attach(opened_offer(offer, os.O_RDONLY), length)
            return shared
        except OSError as error:
            refusal = error
        finally:
            from_all(None)  # the first keeps its descriptor until all have their own
        warnings.warn(
            f"rank {dist.get_rank()} makes its own copy of the SharedList, because it cannot open "
            f"that of rank {first}, as happens between user namespaces: {refusal}",
            RuntimeWarning,
            stacklevel=2,
        )
        return cls(make())

    def _attach(self, descriptor: int, length: int) -> None:
        self._descriptor = descriptor
        self._length = length
        self._buffer = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
        self._offsets = memoryview(self._buffer)[-8 * (length + 1) :].cast("q")

    def __del__(self, close: Any = os.close) -> None:
        if hasattr(self, "_descriptor"):
            close(self._descriptor)

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(*index.indices(self._length))]
        index = operator.index(index)
        if not -self._length <= index < self._length:
            raise IndexError("SharedList index out of range")
        index %= self._length
        return _decode(self._buffer, self._offsets[index], self._offsets[index + 1])

    def take(self, indices: Iterable[int]) -> list[T]:
        """Return `[self[i] for i in indices]` with less work for each, as for `__getitems__`.

        `indices` may be a boolean mask.
        """
        if not (type(indices) is list and indices and type(indices[0]) is int):
            indices = selected_indices(indices, self._length).tolist()
        buffer, starts, ends = self._buffer, self._offsets[:-1], self._offsets[1:]
        return [_decode(buffer, starts[index], ends[index]) for index in indices]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SharedList | list):
            return NotImplemented
        return self is other or (len(self) == len(other) and all(map(operator.eq, self, other)))

    def __repr__(self) -> str:
        return f"<SharedList of {self._length:,} items in {len(self._buffer):,} bytes>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Share the buffer with a process that is being started.

        Any other pickle is a plain copy.
        """
        if sys.platform == "win32" or context.get_spawning_popen() is None:
            return SharedList, (list(self),)
        return _reattach, (reduction.DupFd(self._descriptor), self._length)

    def __setstate__(self, state: object) -> None:
        """Refuse any state, or a crafted checkpoint could set the buffer.

        The buffer's items are unpickled unchecked.
        """
        raise pickle.UnpicklingError("a SharedList is made from its items, and has no other state")


def _as_first_stored(items: Iterable[T]) -> SharedList[T]:
    """Build a `SharedList` for a checkpoint that names the class as commit 0330976 did."""
    return SharedList(items)


_as_first_stored.__module__ = "loaderbench.kit.shared_list"
_as_first_stored.__name__ = _as_first_stored.__qualname__ = "SharedList"


def _allow_in_checkpoints() -> None:
    """Register `SharedList` with `torch.load`, which by default builds only known classes."""
    serialization = sys.modules.get("torch.serialization")
    if allow := getattr(serialization, "add_safe_globals", None):
        allow([SharedList, _as_first_stored])


class _CompactPickler(pickle.Pickler):
    """This pickler copies a tensor view, such as one row, out of its storage.

    Torch would pickle it with all of the tensor that it is a view of.
    """

    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules["torch"]
        if not isinstance(value, torch.Tensor) or value.layout != torch.strided or value.is_nested:
            return NotImplemented
        if value.untyped_storage().nbytes() <= value.numel() * value.element_size():
            return NotImplemented
        compact = value.detach().clone().requires_grad_(value.requires_grad)
        if type(compact) is not type(value):  # as for a Parameter
            compact = compact.as_subclass(type(value))
        vars(compact).update(vars(value))
        return compact.__reduce_ex__(pickle.HIGHEST_PROTOCOL)


def _pickled(item: object) -> bytes:
    if "torch" not in sys.modules:
        return pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
    file = io.BytesIO()
    _CompactPickler(file, pickle.HIGHEST_PROTOCOL).dump(item)
    return file.getvalue()


def _decode(buffer: mmap.mmap, start: int, end: int) -> Any:
    kind, encoded = buffer[start], buffer[start + 1 : end]
    if kind == _BYTES:
        return encoded
    return encoded.decode("utf-8", "surrogatepass") if kind == _TEXT else pickle.loads(encoded)


def _reattach(duplicate: Any, length: int) -> SharedList[Any]:
    shared: SharedList[Any] = SharedList.__new__(SharedList)
    shared._attach(duplicate.detach(), length)
    return shared


_allow_in_checkpoints()
