"""This module does the work of `default_collate` in reused memory.

torch keeps all the samples of a batch and then stacks them. Here each large array is copied to its
row of the batch as soon as it is read, so that the next sample gets the same, warm memory from the
allocator. The sample then holds that row, and torch's own `collate` does the rest: it builds the
containers and raises the errors, and when it asks for the rows to be stacked, they already are.

The rest of such a sample is copied too, as a Dataset may write the next one into the same objects.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from loaderbench.kit.loading.blocks import LEAST_BYTES, BlockPool
from loaderbench.kit.loading.private import collate, default_collate_fn_map

_CONSTANT = frozenset({bool, bytes, float, int, str, type(None)})
LEAST_ROW_BYTES = 256 * 1024
"""Smaller arrays are stacked faster by one call at the end."""
LEAST_LOCAL_BYTES = 32 * 2**20
"""Outside a worker, a smaller batch gains nothing, as glibc uses its memory again by itself."""


def is_plain(tensor: torch.Tensor) -> bool:
    """Tell whether a tensor's dtype, shape and bytes say all about its values."""
    return (
        tensor.is_cpu
        and tensor.layout is torch.strided
        and not (tensor.requires_grad or tensor.is_quantized or tensor.is_nested)
        and not (tensor.is_conj() or tensor.is_neg())
    )


def _large_tensor(value: Any, least_bytes: int) -> torch.Tensor | None:
    if type(value) is torch.Tensor:
        large = is_plain(value) and value.numel() * value.element_size() >= least_bytes
        return value if large else None
    if type(value) in (np.ndarray, np.memmap) and value.nbytes >= least_bytes:
        try:
            return torch.as_tensor(value)
        except (TypeError, ValueError):  # `collate` raises it, when torch would
            return None
    return None


def _parts(value: Any) -> Any:
    """Return the parts of a container that `place` can build again, or else None."""
    kind = type(value)
    if kind is dict:
        return value.values()
    is_named = isinstance(value, tuple) and hasattr(kind, "_make")
    return value if is_named or kind in (tuple, list) else None


def _leaves(value: Any) -> Iterator[Any]:
    """Yield a sample's leaves, except plain numbers and words, which may be thousands."""
    if (parts := _parts(value)) is None:
        yield value
    elif not _CONSTANT.issuperset(map(type, parts)):
        for part in parts:
            if type(part) not in _CONSTANT:
                yield from _leaves(part)


def _copied(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.clone()
    return value.copy("K") if isinstance(value, np.ndarray) else value


class Stacker:
    """A stacker writes the arrays of each sample straight into their rows of the batch.

    In a worker, torch's batch is contiguous and has the first sample's dtype. Elsewhere, it takes
    its layout and dtype from all the samples, so only the clear cases are done here.
    """

    def __init__(self, blocks: BlockPool, *, in_worker: bool) -> None:
        self._blocks, self._in_worker = blocks, in_worker
        self._usual_stack = default_collate_fn_map[torch.Tensor]
        self._usual_array_stack = default_collate_fn_map[np.ndarray]
        self._columns: dict[tuple[Any, ...], torch.Tensor] = {}
        self.begin(0)

    def begin(self, rows: int) -> None:
        self._columns, self._rows, self._least_bytes = {}, rows, LEAST_ROW_BYTES
        if rows and not self._in_worker:
            self._least_bytes = max(LEAST_ROW_BYTES, LEAST_LOCAL_BYTES // rows)

    @property
    def found_large_arrays(self) -> bool:
        return bool(self._columns)

    def pays_for(self, sample: Any) -> bool:
        """Tell whether a sample has a large array to place, and nothing that cannot be copied."""
        leaves = list(_leaves(sample))
        return any(self._placeable(leaf) is not None for leaf in leaves) and all(
            isinstance(leaf, torch.Tensor | np.ndarray | np.number | np.bool_ | str)
            for leaf in leaves
        )

    def _placeable(self, value: Any) -> torch.Tensor | None:
        tensor = _large_tensor(value, self._least_bytes)
        return tensor if tensor is None or self._in_worker or tensor.is_contiguous() else None

    def place(self, value: Any, row: int, path: tuple[Any, ...] = ()) -> Any:
        """Return a copy of a sample whose large arrays have moved to their row of the batch."""
        kind = type(value)
        if kind is dict:
            return {key: self.place(part, row, (*path, key)) for key, part in value.items()}
        if kind in _CONSTANT:
            return value
        if _parts(value) is not None:
            parts = value
            if not _CONSTANT.issuperset(map(type, value)):
                parts = [self.place(part, row, (*path, at)) for at, part in enumerate(value)]
            return kind(parts) if kind in (tuple, list) else kind._make(parts)
        if (tensor := self._placeable(value)) is None:
            return _copied(value)
        if row == 0:
            self._columns[path] = self._empty(self._rows, tensor)
        column = self._columns.get(path)
        if column is None or (column.dtype, column.shape[1:]) != (tensor.dtype, tensor.shape):
            return _copied(value)
        placed = column[row].copy_(tensor)
        return placed if tensor is value else placed.numpy()

    def collate(self, samples: list[Any]) -> Any:
        functions = {**default_collate_fn_map, torch.Tensor: self.stack}
        return collate(samples, collate_fn_map=functions)

    def stack(self, tensors: Sequence[torch.Tensor], *, collate_fn_map: Any = None) -> Any:
        first = tensors[0]
        if not self._usual_stack.__module__.startswith("torch."):  # the user has replaced it
            return self._usual_stack(tensors, collate_fn_map=collate_fn_map)
        if (column := self._already_stacked(tensors)) is not None:
            return column
        if not (self._in_worker and is_plain(first)):
            return self._usual_stack(tensors, collate_fn_map=collate_fn_map)
        return torch.stack(tuple(tensors), out=self._empty(len(tensors), first))

    def stack_arrays(self, arrays: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
        """Join NumPy arrays of one form in one call, where torch makes a tensor of each."""
        first, usual = arrays[0], self._usual_array_stack
        is_usual = all(one.__module__.startswith("torch.") for one in (usual, self._usual_stack))
        if (
            not is_usual
            or self._columns
            or (collate_fn_map or {}).get(torch.Tensor) != self.stack
            or {type(one) for one in arrays} != {np.ndarray}
            or len({(one.shape, one.dtype) for one in arrays}) > 1
            or not (first.ndim and first.size and first.dtype.kind in "biuf")
        ):
            return usual(arrays, collate_fn_map=collate_fn_map)
        batch = self._empty(len(arrays), torch.as_tensor(first))
        np.concatenate(arrays, out=batch.numpy().reshape(-1, *first.shape[1:]))
        return batch

    def _empty(self, rows: int, like: torch.Tensor) -> torch.Tensor:
        shape = (rows, *like.shape)
        if rows * like.numel() * like.element_size() < LEAST_BYTES:
            return torch.empty(shape, dtype=like.dtype)
        return self._blocks.empty(shape, like.dtype, like.element_size())

    def _already_stacked(self, tensors: Sequence[torch.Tensor]) -> torch.Tensor | None:
        for column in self._columns.values():
            start, step = column.data_ptr(), column.stride(0) * column.element_size()
            if all(
                type(one) is torch.Tensor and is_plain(one) and one.data_ptr() == start + row * step
                for row, one in enumerate(tensors)
            ):
                return column.resize_(len(tensors), *column.shape[1:])
        return None
