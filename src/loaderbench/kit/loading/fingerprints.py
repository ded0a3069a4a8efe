"""These numbers tell whether a value is the one that an earlier run of the program had."""

import copyreg
import dataclasses
import itertools
import marshal
import types
import zlib
from array import array
from collections import UserDict
from contextlib import suppress
from typing import Any

import numpy as np
import torch
import xxhash

from loaderbench.kit.loading.stacking import is_plain

_SPREAD = np.arange(64) * (5**0.5 - 1) / 2 % 1
"""A large array is sampled at these shares. Even steps could meet the same column of every row."""
MOST_PARTS, DEEPEST, LONGEST_TEXT = 16, 4, 1024
_OUTLINED = np.generic, np.ndarray, torch.Tensor, dict, UserDict, list, tuple, range
_SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})


def _feed(digest: Any, value: Any, outer: tuple[int, ...]) -> None:
    """Add the contents of a value to a digest.

    An object of any class is taken apart as pickle would do it, but its class is only named.
    """
    kind = type(value)
    digest.update(kind.__name__.encode())
    if kind in _SCALARS or (kind in (list, tuple) and _SCALARS.issuperset(map(type, value))):
        digest.update(marshal.dumps(value, 2))  # later versions depend on reference counts
        return
    if id(value) in outer:
        return
    parts: Any
    if kind in (list, tuple):
        parts = [len(value), *value]
    elif kind is dict:
        parts = list(value), list(value.values())
    elif isinstance(value, set | frozenset):
        parts = [sorted(map(_checksum, value))]
    elif isinstance(value, torch.Tensor) and value.is_nested:
        parts = value.unbind()
    elif isinstance(value, torch.Tensor) and value.layout is not torch.strided:
        entries = value.to_sparse().coalesce()
        parts = tuple(value.shape), entries.indices(), entries.values()
    elif isinstance(value, torch.Tensor):
        dense = value.dequantize() if value.is_quantized else value.as_subclass(torch.Tensor)
        flat = dense.detach().cpu().resolve_conj().resolve_neg().contiguous().view(-1)
        digest.update(flat.as_strided(flat.shape, [1]).view(torch.uint8).numpy())
        parts = [(str(value.dtype), *value.shape)]
    elif isinstance(value, np.ndarray | np.generic):
        parts = [(str(value.dtype), *value.shape)]
        if value.dtype.hasobject or value.dtype.names:
            parts.append(value.tolist())
        else:
            digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
    elif isinstance(value, type | types.FunctionType | types.ModuleType):
        parts = [value.__name__]
    else:
        reducer = copyreg.dispatch_table.get(kind)
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            parts = [reduced]
        else:
            parts = [*reduced[1:3], *(list(items or ()) for items in reduced[3:5])]
    for part in parts:
        _feed(digest, part, (*outer, id(value)))


def _checksum(value: Any) -> int:
    _feed(digest := xxhash.xxh3_64(), value, ())
    return digest.intdigest()


def checksum(value: Any) -> int | str:
    """Return a checksum of all the contents of `value`, or a text on why that failed."""
    try:
        return _checksum(value)
    except Exception as error:  # which must not stop a run that never resumes
        return f"reading one raised {error!r}"


def _spots(size: int, whole: bool) -> np.ndarray:
    return np.arange(size) if whole or size <= len(_SPREAD) else (_SPREAD * size).astype(np.int64)


def _outline(value: Any, whole: bool, depth: int) -> Any:
    if value is None or issubclass(type(value), int | float | str | bytes):
        return value if whole or not isinstance(value, str | bytes) else value[:LONGEST_TEXT]
    if not issubclass(type(value), _OUTLINED) and not dataclasses.is_dataclass(type(value)):
        return checksum(value) if whole else type(value).__name__
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, torch.Tensor) and is_plain(value):
        spots = torch.from_numpy(_spots(value.numel(), whole))
        rows = value.as_subclass(torch.Tensor)
        with suppress(NotImplementedError, RuntimeError):  # `take` does not know every dtype
            return tuple(value.shape), rows.take(spots).tolist()
        return tuple(value.shape)
    if isinstance(value, np.ndarray):
        parts = np.asarray(value).flat[_spots(value.size, whole)].tolist()
        return value.shape, _outline(parts, whole, depth) if value.dtype.hasobject else parts
    if depth >= DEEPEST and not whole:
        return None
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    elif isinstance(value, dict | UserDict):
        items = value.data.items() if isinstance(value, UserDict) else dict.items(value)
        value = [*itertools.islice(items, None if whole else MOST_PARTS)]
        depth -= 1
    if isinstance(value, list | tuple | range):
        step = 1 if whole else 1 + len(value) // MOST_PARTS
        return len(value), [_outline(part, whole, depth + 1) for part in value[::step]]
    return type(value).__name__


def sampled(value: Any, *, after: int = 0) -> int:
    """Return a checksum of a sample of `value`, in microseconds even for a large Dataset."""
    return zlib.crc32(ascii(_outline(value, False, 0)).encode(), after)


def of_indices(indices: Any, after: int) -> int:
    """Return the running digest `after` of a sampler's indices, with these added."""
    if type(indices) is list:
        try:
            return zlib.crc32(array("q", indices), after)
        except (TypeError, OverflowError):
            pass
    return zlib.crc32(ascii(_outline(indices, True, 0)).encode(), after)
