"""This module reads a folder of npy or npz files with one sample each, cropped to one shape."""

import math
import statistics
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from loaderbench.kit.codecs.npy import (
    centre_crop,
    fields_as_axis,
    numeric_fields,
    read_array,
    read_header,
)
from loaderbench.kit.files.errors import Ambiguous, BadFile, DataError, option, reading
from loaderbench.kit.files.folders import ARRAY_SUFFIXES, PathLike, find_files, leave_out
from loaderbench.kit.files.inspection import ReadOptions, warn_of
from loaderbench.kit.files.labels import labelled
from loaderbench.kit.files.precision import Float32Check

DAMAGE = (
    ValueError,
    EOFError,
    RuntimeError,
    SyntaxError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)
"""NumPy and zipfile raise these errors on a file that is not what it claims to be."""
Shape = tuple[int, ...]


def _header(file: IO[bytes]) -> tuple[Shape, np.dtype]:
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise BadFile("it holds pickled objects, which are never loaded")
    if dtype.kind not in "biufc" and not numeric_fields(dtype):
        raise BadFile(f"its dtype {dtype} is not numeric")
    if 0 in shape:
        raise BadFile("the array is empty")
    return shape, dtype


def _member(archive: zipfile.ZipFile, key: str | None) -> str:
    names = {name.removesuffix(".npy"): name for name in archive.namelist()}
    if key is None and len(names) > 1:
        raise Ambiguous(f"it holds several arrays ({', '.join(names)}): pass {option(key='NAME')}")
    if not names or (key is not None and key not in names):
        raise BadFile(f"it has no array named {key!r}" if key else "it holds no array")
    return names[key or next(iter(names))]


def stored_as(path: str, key: str | None = None) -> tuple[Shape, np.dtype, bool]:
    """Return the shape and dtype in a file's header, and whether it is an npz. No value is read."""
    try:
        with open(path, "rb") as file:
            zipped = file.read(2) == b"PK"
            file.seek(0)
            if not zipped:
                return *_header(file), False
            with zipfile.ZipFile(file) as archive:
                return *_header(archive.open(_member(archive, key))), True
    except DataError:
        raise
    except DAMAGE as error:
        raise BadFile(f"it is truncated or not a NumPy file ({error})") from None


def _as_read(shape: Shape, dtype: np.dtype) -> tuple[Shape, np.dtype]:
    if dtype.names is None:
        return shape, dtype
    no_rows = fields_as_axis(np.empty(0, dtype))
    return (*shape, no_rows.shape[-1]), no_rows.dtype


def declared(path: str, key: str | None = None) -> tuple[Shape, np.dtype, bool]:
    """Return what `stored_as` does, but with the shape and dtype that `read_array` gives."""
    shape, dtype, zipped = stored_as(path, key)
    return *_as_read(shape, dtype), zipped


def field_notes(dtype: np.dtype) -> list[str]:
    numeric = numeric_fields(dtype)
    others = [repr(name) for name in dtype.names or () if name not in numeric]
    return [f"left out the fields that hold no numbers: {', '.join(others)}"] if others else []


def storage_dtype(dtypes: Iterable[DTypeLike]) -> np.dtype:
    """Return the narrowest dtype that loses nothing on the way to float32."""
    common = np.result_type(*set(dtypes)).newbyteorder("=")
    return common if common.itemsize <= 2 else np.dtype(np.float32)


def find_arrays(
    path: PathLike, key: str | None = None, *, crop: bool = False, **options: bool
) -> tuple[list[str], np.ndarray, Shape, np.dtype]:
    """Return the paths, labels, shape and dtype of the npy or npz files at `path`.

    The shape is the largest that every file has room for, and the dtype suits all of them.

    `key` names an npz member, and the `options` are `whole` and `allow_rounding`. A shape that is
    under half of the usual size needs `crop`. Files with another number of axes are left out.

    >>> find_arrays("arrays")[2:]
    ((2, 3), dtype('float32'))
    """
    chosen = ReadOptions(key, **options)  # type: ignore[arg-type]
    shapes, dtypes, notes = {}, {}, {}
    for file in find_files(path, ARRAY_SUFFIXES, whole=chosen.whole):
        try:
            stored_shape, dtype, _ = stored_as(file, key)
            shapes[file], dtypes[file] = _as_read(stored_shape, dtype)
            if dtype.names:
                notes[file] = field_notes(dtype)
            if not (chosen.allow_rounding or np.can_cast(dtypes[file], np.float32)):
                with reading(file):
                    Float32Check().take(read_array(file, key, "r")).require()
        except BadFile as error:
            leave_out(file, error)
        except Ambiguous as error:
            raise Ambiguous(f"{file}: {str(error).removeprefix(f'{file}: ')}") from None
    if not shapes:
        raise DataError(f"{path}: it holds no usable array")
    [(axes, _)] = Counter(map(len, shapes.values())).most_common(1)
    for file in [file for file, shape in shapes.items() if len(shape) != axes]:
        leave_out(file, f"it has {len(shapes.pop(file))} axes where most files have {axes}")
    paths, labels = labelled(list(shapes), path, chosen.whole)
    shape = tuple(map(min, zip(*(shapes[file] for file in paths), strict=True)))
    if 2 * math.prod(shape) < statistics.median(map(math.prod, shapes.values())) and not crop:
        smallest = min(paths, key=lambda file: math.prod(shapes[file]))
        raise Ambiguous(
            f"{smallest}: it has the shape {shapes[smallest]}, so most arrays would lose over half "
            f"of their values: move it away, or pass `crop=True` to cut all to {shape}"
        )
    if any(shapes[file] != shape for file in paths):
        warnings.warn(f"Shapes differ, so each array is cut to its middle {shape}.", stacklevel=2)
    warn_of(notes)
    return paths, labels, shape, storage_dtype(dtypes[file] for file in paths)


def read_crop(path: str, shape: Sequence[int], key: str | None = None) -> np.ndarray:
    """Return the middle `shape` of `read_array(path, key)`. An error names the file.

    >>> read_crop("rows.npy", (2, 1)).tolist()
    [[4.0], [7.0]]
    """
    with reading(path):
        return centre_crop(read_array(path, key), shape)


def read_crops(
    paths: Iterable[str], shape: Sequence[int], dtype: DTypeLike, key: str | None = None
) -> Iterator[np.ndarray]:
    """Yield `read_crop` of each of the `paths`, as `dtype`, for a one-off conversion.

    >>> [crop] = read_crops(["rows.npy"], (2, 1), "float16")
    """
    return (read_crop(path, shape, key).real.astype(dtype, copy=False) for path in paths)


def stack_bytes(records: Iterable[bytes], shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
    """Stack `records`, the `tobytes()` of arrays of this `shape` and `dtype`, into a batch.

    >>> stack_bytes([b"ab", b"cd"], [2], "uint8").tolist()
    [[97, 98], [99, 100]]
    """
    return np.frombuffer(bytearray().join(records), dtype).reshape(-1, *shape)
