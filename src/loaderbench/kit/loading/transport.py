"""This module carries a batch of any objects from a worker to the main process.

The batch is pickled, but for the bytes of its large tensors and arrays. Each of those lies in a
block of shared memory that both processes keep mapped, and the message only names the block. The
blocks are anonymous files, so they take no room in /dev/shm and go with their last user.
"""

import io
import os
import pickle
import threading
import weakref
from typing import Any, NamedTuple

import numpy as np
import torch

from loaderbench.kit.loading import views
from loaderbench.kit.loading.blocks import (
    LEAST_BYTES,
    Block,
    BlockPool,
    Leases,
    address_of,
)
from loaderbench.kit.loading.channel import Channel
from loaderbench.kit.loading.stacking import is_plain
from loaderbench.kit.sharing.anonymous import anonymous_file

MOST_BLOCKS_OF_A_BATCH = 128
"""Further arrays travel together, inside the pickle."""
MOST_MAPPINGS = 16_384
"""Beyond so many, batches are copied out of their blocks. Linux allows a process 65,530."""

Span = tuple[int, int]
"""This pair is a block's number, and how many of its bytes are used."""
Parcel = tuple[bytes | Span, list[Span], int, int]
"""This holds two pickles, or where they lie if they are large, and where their buffers lie.
The first is the
batch and the second its tensors, and the numbers say where the second and its buffers begin."""
Returns = list[tuple[int, bool]]
"""The main process is done with these blocks, and says whether each may be used again."""


class NewBlock(NamedTuple):
    number: int
    size: int


class BlockGone(NamedTuple):
    number: int


class _Mapping(weakref.ref[np.ndarray]):
    __hash__, __eq__ = object.__hash__, object.__eq__


_mappings: set[_Mapping] = set()
_arriving = threading.local()


def _mapped(descriptor: int, size: int) -> np.ndarray:
    """Map a block of shared memory.

    Python's `mmap` would keep a descriptor open for each block, and torch's does not.
    """
    memory = torch.from_file(f"/dev/fd/{descriptor}", True, size, dtype=torch.uint8).numpy()
    _mappings.add(_Mapping(memory, _mappings.discard))
    return memory


def _tensor(number: int) -> torch.Tensor:
    return _arriving.tensors[number]


def _as_subclass(tensor: torch.Tensor, kind: type[torch.Tensor], state: Any) -> torch.Tensor:
    tensor = tensor.as_subclass(kind)
    vars(tensor).update(state)
    return tensor


def _is_only_a_label(kind: type) -> bool:
    """Tell whether a subclass of Tensor adds no state of its own.

    Some subclasses, such as torchvision's `Image` and `BoundingBoxes`, pickle like a tensor.
    """
    hooks = ("__reduce_ex__", "__getstate__", "__setstate__", "__torch_dispatch__")
    own = kind.__mro__[: kind.__mro__.index(torch.Tensor)]
    return not any(hook in vars(base) for base in own for hook in hooks)


class _Pickler(pickle.Pickler):
    tensors: list[torch.Tensor]
    """The pickler has met these, and has written only their numbers."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and not value.flags.writeable:  # or it would stay read-only
            return value.copy("K").__reduce_ex__(5)
        if not isinstance(value, torch.Tensor) or not is_plain(value):
            return NotImplemented
        if (kind := type(value)) is not torch.Tensor:
            if not _is_only_a_label(kind):
                return NotImplemented
            return _as_subclass, (value.as_subclass(torch.Tensor), kind, vars(value))
        self.tensors.append(value)
        return _tensor, (len(self.tensors) - 1,)


class Sender:
    """A sender is the worker's end, which owns the blocks."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.blocks = BlockPool(self._allocate, lambda number: channel.send(BlockGone(number)))
        self._sent: dict[int, Block] = {}

    def _allocate(self, number: int, size: int) -> np.ndarray:
        with anonymous_file("loaderbench-batch") as file:
            file.truncate(size)
            memory = _mapped(file.fileno(), size)
            self._channel.send(NewBlock(number, size), file.fileno())
        return memory

    def pack(self, batch: Any) -> Parcel:
        large: list[memoryview] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < LEAST_BYTES or len(large) >= MOST_BLOCKS_OF_A_BATCH:
                return True
            large.append(buffer.raw())
            return False

        file = io.BytesIO()
        pickler = _Pickler(file, 5, buffer_callback=stays_inside)
        pickler.tensors = []
        pickler.dump(batch)
        batch_bytes, batch_buffers = file.tell(), len(large)
        stretches, layouts = views.taken_apart(pickler.tensors, self.blocks.fresh)
        buffers = [pickle.PickleBuffer(stretch) for stretch in stretches]
        pickle.dump((buffers, layouts), file, 5, buffer_callback=stays_inside)
        body = file.getvalue() if file.tell() < LEAST_BYTES else self._share(file.getbuffer())
        return body, [self._share(buffer) for buffer in large], batch_bytes, batch_buffers

    def _share(self, buffer: memoryview) -> Span:
        block = None if buffer.readonly else self.blocks.fresh.pop(address_of(buffer), None)
        if block is None:
            copy = self.blocks.take(len(buffer))
            copy[:] = buffer
            block = self.blocks.fresh.pop(address_of(copy))
        block.holders += 1
        self._sent[block.number] = block
        return block.number, len(buffer)

    def take_back(self, returns: Returns) -> None:
        for number, reusable in returns:
            block = self._sent.pop(number)
            if reusable:
                self.blocks.release(block)


class Receiver:
    """A receiver is the main process's end."""

    def __init__(self) -> None:
        self._blocks: dict[int, Block] = {}
        self._leases = Leases()

    def add(self, new: NewBlock, descriptor: int) -> None:
        try:
            self._blocks[new.number] = Block(new.number, _mapped(descriptor, new.size))
        finally:
            os.close(descriptor)

    def remove(self, gone: BlockGone) -> None:
        del self._blocks[gone.number]

    def unpack(self, parcel: Parcel) -> Any:
        body, spans, batch_bytes, batch_buffers = parcel
        buffers = [self._borrow(*span) for span in spans]
        if len(_mappings) > MOST_MAPPINGS:
            buffers = [np.array(buffer).data for buffer in buffers]
        pickled = memoryview(body) if isinstance(body, bytes) else self._borrow(*body)
        parts = pickle.loads(pickled[batch_bytes:], buffers=buffers[batch_buffers:])
        _arriving.tensors = views.put_together(*parts)
        try:
            return pickle.loads(pickled, buffers=buffers)
        finally:
            del _arriving.tensors

    def _borrow(self, number: int, size: int) -> memoryview:
        return self._leases.lend(self._blocks[number], size)

    def returns(self) -> Returns:
        returns = [(block.number, not forked) for block, forked in self._leases.ended()]
        for number, reusable in returns:
            if not reusable:
                del self._blocks[number]
        return returns
