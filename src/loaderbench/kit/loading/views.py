"""A batch's tensors travel as views of stretches of bytes, so that strides and overlaps survive.

torch sends each tensor's whole storage, which it shares once. Here the bytes are copied for each
batch, so a small view of a large storage, such as one row of a data set, goes without the rest.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from loaderbench.kit.loading.blocks import LEAST_BYTES, Block, tie

MOST_STORAGE = 2
"""A storage is sent whole if it is at most this many times what the batch uses of it."""
MOST_GAPS = 8
"""A view keeps its strides if it spans at most this many times its own bytes."""
ALIGNMENT = 16

Layout = tuple[int, str, int, tuple[int, ...], tuple[int, ...]]
"""This is a tensor's stretch, dtype, offset, shape and strides. Pickle finds a dtype slowly."""


class _View(NamedTuple):
    start: int
    end: int
    used: int
    number: int


def _unexpanded(tensor: torch.Tensor) -> torch.Tensor:
    return tensor[tuple(slice(None) if step else slice(1) for step in tensor.stride())]


def _measured(tensor: torch.Tensor, number: int) -> _View:
    size, axes = tensor.element_size(), list(zip(tensor.shape, tensor.stride(), strict=True))
    start = int(tensor.storage_offset()) * size
    span = size * (1 + sum((length - 1) * step for length, step in axes))
    used = size * math.prod(length for length, step in axes if step)
    return _View(start, start + span, min(used, span), number)


def _touching(views: list[_View]) -> Iterator[list[_View]]:
    group: list[_View] = []
    end = 0
    for view in sorted(views):
        if group and view.start > end:
            yield group
            group = []
        group.append(view)
        end = max(end, view.end)
    yield group


def _bytes_of(tensor: torch.Tensor) -> memoryview:
    return (
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(tensor.untyped_storage()).numpy().data
    )


def _fills_its_storage(tensor: torch.Tensor, size: int) -> bool:
    return tensor.is_contiguous() and tensor.numel() * tensor.element_size() == size


def taken_apart(
    tensors: Sequence[torch.Tensor], blocks: Mapping[int, Block]
) -> tuple[list[memoryview], list[Layout]]:
    """Return the stretches of memory that the tensors view, and each tensor's layout in them.

    `blocks` are those that a storage may be, by their addresses.
    """
    stretches: list[memoryview] = []
    layouts: dict[int, Layout] = {}

    def add(number: int, tensor: torch.Tensor, start: int) -> None:
        offset = int(tensor.storage_offset()) - start // tensor.element_size()
        shape = tuple(tensor.shape)
        layouts[number] = len(stretches) - 1, str(tensor.dtype), offset, shape, tensor.stride()

    by_storage: dict[tuple[int, int], list[int]] = {}
    for number, tensor in enumerate(tensors):
        if tensor.numel():
            storage = tensor.untyped_storage()
            by_storage.setdefault((storage.data_ptr(), storage.nbytes()), []).append(number)
        else:
            layouts[number] = -1, str(tensor.dtype), 0, tuple(tensor.shape), tensor.stride()
    for (address, size), numbers in by_storage.items():
        first = tensors[numbers[0]]
        memory = blocks[address].memory.data[:size] if address in blocks else _bytes_of(first)
        if _fills_its_storage(first, size):
            stretches.append(memory)
            for number in numbers:
                add(number, tensors[number], 0)
            continue
        views = [_measured(tensors[number], number) for number in numbers]
        is_whole = size <= MOST_STORAGE * sum(view.used for view in views) + LEAST_BYTES
        for group in [views] if is_whole else _touching(views):
            start = 0 if is_whole else group[0].start // ALIGNMENT * ALIGNMENT
            end = size if is_whole else max(view.end for view in group)
            if end - start <= MOST_GAPS * sum(view.used for view in group) + LEAST_BYTES:
                stretches.append(memory[start:end])
                for view in group:
                    add(view.number, tensors[view.number], start)
                continue
            for view in group:
                tensor = tensors[view.number]
                closed = _unexpanded(tensor).clone().expand(tensor.shape)
                stretches.append(_bytes_of(closed))
                add(view.number, closed, 0)
    return stretches, [layouts[number] for number in range(len(tensors))]


def put_together(stretches: Sequence[Any], layouts: Sequence[Layout]) -> list[torch.Tensor]:
    storages = [tie(torch.frombuffer(stretch, dtype=torch.uint8), stretch) for stretch in stretches]
    tensors = []
    for stretch, name, offset, shape, strides in layouts:
        dtype = getattr(torch, name.removeprefix("torch."))
        if stretch < 0:
            tensors.append(torch.empty_strided(shape, strides, dtype=dtype, device="cpu"))
        else:
            blank = torch.empty(0, dtype=dtype, device="cpu")
            tensors.append(blank.set_(storages[stretch], offset, shape, strides))
    return tensors
