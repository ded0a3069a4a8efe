"""This module reads, crops and packs NumPy arrays."""

import functools
import io
import math
import operator
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from loaderbench.kit.files.atomic import replacing
from loaderbench.kit.files.borrow import borrow_file
from loaderbench.kit.files.errors import DataError, reading
from loaderbench.kit.files.precision import unmasked

_PACK_MARK = b" " * 200 + b"\n"
"""This padding marks a file that `pack` wrote, as NumPy pads a header with fewer spaces."""


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


@functools.lru_cache(maxsize=256)
def _layout(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Parse an npy `header` into its shape, Fortran order and dtype.

    The result is cached, as NumPy's parser is Python and a data set has few different headers.
    """
    return read_header(io.BytesIO(header))


def numeric_fields(dtype: np.dtype) -> list[str]:
    return [name for name in dtype.names or () if dtype[name].base.kind in "biufc"]


def fields_as_axis(array: np.ndarray) -> np.ndarray:
    """Return a structured array's numeric fields, copied side by side along a new last axis."""
    if array.dtype.names is None:
        return array
    if not (names := numeric_fields(array.dtype)):
        raise ValueError(f"its dtype {array.dtype} is not numeric")
    parts = [np.asarray(array[name]) for name in names]
    return np.concatenate(
        [part.reshape(*array.shape, math.prod(part.shape[array.ndim :])) for part in parts], axis=-1
    )


def read_array(
    path: str, key: str | None = None, mmap_mode: Literal["r", "c"] | None = None
) -> np.ndarray:
    """Load an npy file, or the member `key` of an npz file. Nothing is unpickled.

    The numeric fields of a structured array become its last axis.

    >>> read_array("rows.npy").shape
    (4, 3)
    """
    loaded = np.load(path, mmap_mode, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return fields_as_axis(loaded)
    with loaded:
        return fields_as_axis(loaded[key or loaded.files[0]])


def borrow_npy(path: str) -> np.ndarray:
    """Return the array at `path`, in a buffer that this thread's next `borrow_` call overwrites.

    >>> kept = borrow_npy("rows.npy").copy()
    """
    return _npy_array(borrow_file(path), path)


def borrow_array(path: str, key: str | None = None) -> np.ndarray:
    """Read an array as `borrow_npy` does, or a new array of the member `key` from an npz file.

    >>> kept = borrow_array("scenes/0.npz", "depth").copy()
    """
    view = borrow_file(path)
    return read_array(path, key) if view[:2] == b"PK" else _npy_array(view, path)


def _npy_array(view: memoryview, path: str) -> np.ndarray:
    try:
        length_ends = 10 if view[6:7] == b"\x01" else 12
        start = length_ends + int.from_bytes(view[8:length_ends], "little")
        shape, fortran, dtype = _layout(bytes(view[:start]))
        flat = np.frombuffer(view, dtype, math.prod(shape), start)  # it refuses pickled objects
    except ValueError as error:
        raise ValueError(f"{path}: it is truncated, or not an npy file of numbers") from error
    return fields_as_axis(flat.reshape(shape, order="F" if fortran else "C"))


def centre_crop(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Return a view of the middle of `array`, with this `shape`.

    >>> centre_crop(np.arange(5), [3])
    array([1, 2, 3])
    """
    if array.shape == shape:
        return array
    if array.ndim != len(shape) or any(map(operator.lt, array.shape, shape)):
        raise ValueError(f"an array of shape {array.shape} has no middle of {tuple(shape)}")
    starts = [(have - want) // 2 for have, want in zip(array.shape, shape, strict=True)]
    spans: Any = (*(slice(a, a + n) for a, n in zip(starts, shape, strict=True)), ...)
    return array[spans]


def write_header(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype) -> None:
    text = repr({"descr": dtype.str, "fortran_order": False, "shape": shape}).encode()
    text += b" " * (-(10 + len(text) + len(_PACK_MARK)) % 64) + _PACK_MARK
    file.write(np.lib.format.magic(1, 0) + len(text).to_bytes(2, "little") + text)


def pack(path: Path, arrays: Iterable[np.ndarray], count: int, dtype: DTypeLike) -> Path:
    """Stream `count` arrays of one shape, as `dtype`, into an npy file that appears whole or not.

    It replaces only an empty file, or one that it has written.

    >>> np.load(pack(Path("all.npy"), [np.ones(3), np.zeros(3)], 2, "float32")).shape
    (2, 3)
    """
    path, dtype = Path(path), np.dtype(dtype)
    if path.exists() and (not path.is_file() or path.stat().st_size):
        with reading(path), path.open("rb") as old:
            if old.read(6) != b"\x93NUMPY" or _PACK_MARK not in old.read(1024):
                raise DataError("pack has not written this file: delete it, or name another")
    written, shape = 0, ()
    with replacing(path) as draft, draft.open("wb") as file:
        for array in map(unmasked, arrays):
            if not written:
                write_header(file, (int(count), *(shape := array.shape)), dtype)
            if array.shape != shape:
                raise ValueError(f"array {written} has shape {array.shape}, not {shape}")
            stored = np.ascontiguousarray(array, dtype)
            if dtype.kind in "biu" and array.dtype != dtype and (stored != array).any():
                raise ValueError(f"array {written} has values that {dtype} cannot hold")
            file.write(stored.data)
            written += 1
        if written != count or not count:
            raise ValueError(f"got {written} arrays for a pack of {count}")
    return path
