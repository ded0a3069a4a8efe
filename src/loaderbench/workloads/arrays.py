"""A 6×273×256 float16 file per sample, centre-cropped to 255×255 and converted to float32."""

import math
import warnings
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from loaderbench.kit import centre_crop, read_array
from loaderbench.units import GIB, show_bytes
from loaderbench.workloads import base
from loaderbench.workloads.base import Ambiguous, BadFile, Inspected, Manifest, ReadOptions

STORED = (6, 273, 256)
CROP = 255
MOST_BYTES = GIB
"""The largest array that a user's file may declare."""
DAMAGE = (
    ValueError,
    EOFError,
    RuntimeError,
    SyntaxError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def cropped_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The last two axes of a picture-like array are cut to 255. Vectors are kept whole."""
    return shape if len(shape) < 2 else (*shape[:-2], *(min(CROP, n) for n in shape[-2:]))


def generate(folder: Path, _: str, labels: np.ndarray, random: np.random.Generator) -> Manifest:
    paths = list(base.numbered(folder, labels, ".npy"))
    for path in paths:
        np.save(folder / path, random.standard_normal(STORED, np.float32).astype(np.float16))
    # Spelled out, so that the reference does not lean on the crop that the strategies use.
    samples = (np.load(folder / path)[:, 9:264, :255] for path in paths)
    base.save_reference(folder, samples, len(paths), np.float16)
    return Manifest(paths, cropped_shape(STORED), base.file_bytes(folder, paths))


def _check_header(file: IO[bytes]) -> None:
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        raise BadFile("it holds pickled objects, which are never loaded")
    if dtype.kind not in "biufc":
        raise BadFile(f"its dtype {dtype} is not numeric")
    size = math.prod(shape) * dtype.itemsize
    if size > MOST_BYTES:
        raise BadFile(f"it declares {show_bytes(size)}, over the limit of {show_bytes(MOST_BYTES)}")
    if not size:
        raise BadFile("the array is empty")


def _member(archive: zipfile.ZipFile, key: str | None) -> str:
    names = {name.removesuffix(".npy"): name for name in archive.namelist()}
    if key is None and len(names) > 1:
        raise Ambiguous(f"it holds several arrays ({', '.join(names)}): choose one with --key")
    if not names or (key is not None and key not in names):
        raise BadFile(f"it has no array named {key!r}" if key else "it holds no array")
    return names[key or next(iter(names))]


def inspect(path: str, options: ReadOptions) -> Inspected:
    try:
        with open(path, "rb") as file:
            zipped = file.read(2) == b"PK"
            file.seek(0)
            if zipped:
                with zipfile.ZipFile(file) as archive:
                    _check_header(archive.open(_member(archive, options.key)))
            else:
                _check_header(file)
        array = read_array(path, options.key)
    except DAMAGE as error:
        raise BadFile(f"it is truncated or not a NumPy file ({error})") from None
    traits = {
        "npz files": zipped,
        "big-endian arrays": not array.dtype.isnative,
        "Fortran-order arrays": not array.flags.c_contiguous,
        "complex arrays": array.dtype.kind == "c",
        "long doubles": array.dtype.char in "gG",
        "scalars": array.ndim == 0,
        f"dtype {array.dtype.name}": True,
    }
    return Inspected(array.shape, {trait for trait, present in traits.items() if present})


def reference(path: str, _: Inspected, shape: tuple[int, ...], options: ReadOptions) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # values beyond float32 become infinite
        return centre_crop(read_array(path, options.key), shape).real.astype(np.float32)


WORKLOAD = base.Workload(
    name="arrays",
    version=1,
    variants={"": base.Variant(base.by_size(64, 128, 8192), base.by_size(4, 8, 32), 2_450_000)},
    generate=generate,
    reader=base.Reader(
        frozenset({".npy", ".npz"}),
        inspect,
        reference,
        np.float32,
        base.Tolerance(relative=1e-6),
        cropped_shape,
    ),
)
