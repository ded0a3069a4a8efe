"""A number that tells whether a value is the one that an earlier run of the program had."""

import dataclasses
import itertools
import zlib
from array import array
from collections import UserDict
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from loaderbench.kit.loading.stacking import is_plain

_SPREAD = np.arange(64) * (5**0.5 - 1) / 2 % 1
"""Where a large array is looked at. Even steps could meet the same column of every row."""
MOST_PARTS, DEEPEST, LONGEST_TEXT = 16, 4, 1024
_OUTLINED = np.generic, np.ndarray, torch.Tensor, dict, UserDict, list, tuple, range


def _spots(size: int, whole: bool) -> np.ndarray:
    return np.arange(size) if whole or size <= len(_SPREAD) else (_SPREAD * size).astype(np.int64)


def _outline(value: Any, whole: bool, depth: int) -> Any:
    if value is None or issubclass(type(value), int | float | str | bytes):
        return value if whole or not isinstance(value, str | bytes) else value[:LONGEST_TEXT]
    if not issubclass(type(value), _OUTLINED) and not dataclasses.is_dataclass(type(value)):
        return type(value).__name__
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


def fingerprint(value: Any, *, whole: bool = False, after: int = 0) -> int:
    """Unless `whole`, it samples what is large, and so takes microseconds."""
    return zlib.crc32(ascii(_outline(value, whole, 0)).encode(), after)


def of_indices(indices: Any, after: int) -> int:
    """A running fingerprint of every index that a sampler has given."""
    if type(indices) is list:
        try:
            return zlib.crc32(array("q", indices), after)
        except (TypeError, OverflowError):
            pass
    return fingerprint(indices, whole=True, after=after)
