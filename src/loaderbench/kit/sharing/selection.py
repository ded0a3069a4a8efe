"""This module reads the argument of a `take`, which holds either indices or a boolean mask."""

from collections.abc import Iterable, Iterator, Set
from typing import Any

import numpy as np


def selected_indices(selection: Iterable[Any], length: int) -> np.ndarray:
    """Return `selection`, which holds indices or a boolean mask, as int64 indices.

    As in NumPy, a mask has one value for each item, and a fraction is no index.
    """
    array = np.asarray(list(selection) if isinstance(selection, Iterator | Set) else selection)
    if array.dtype == bool:
        if array.shape != (length,):
            raise IndexError(f"a mask of shape {array.shape} does not fit {length:,} items")
        return np.flatnonzero(array)
    if array.size and array.dtype.kind not in "iu":
        raise IndexError(f"indices must be integers or a boolean mask, not {array.dtype}")
    return array.astype(np.int64, copy=False)
