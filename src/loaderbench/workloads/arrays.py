"""Each sample is a 6×273×256 float16 file, centre-cropped to 255×255 and converted to float32."""

import math
import warnings
from pathlib import Path

import numpy as np

from loaderbench.common.units import GIB, show_bytes
from loaderbench.kit import centre_crop, read_array
from loaderbench.kit.codecs.array_files import DAMAGE, field_notes, stored_as
from loaderbench.kit.files.errors import BadFile
from loaderbench.kit.files.folders import ARRAY_SUFFIXES
from loaderbench.kit.files.inspection import Inspected, ReadOptions
from loaderbench.kit.files.precision import Float32Check
from loaderbench.workloads import base
from loaderbench.workloads.base import Manifest, ScriptInputs

STORED = (6, 273, 256)
CROP = 255
MOST_BYTES = GIB
"""A user's file may declare an array of at most this size."""


def cropped_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return `shape` with its last two axes cut to 255. A vector is kept whole."""
    return shape if len(shape) < 2 else (*shape[:-2], *(min(CROP, n) for n in shape[-2:]))


def generate(folder: Path, _: str, labels: np.ndarray, random: np.random.Generator) -> Manifest:
    paths = list(base.numbered(folder, labels, ".npy"))
    for path in paths:
        np.save(folder / path, random.standard_normal(STORED, np.float32).astype(np.float16))
    # Spelled out, so that the reference does not lean on the crop that the strategies use.
    samples = (np.load(folder / path)[:, 9:264, :255] for path in paths)
    base.save_reference(folder, samples, len(paths), np.float16)
    return Manifest(paths, cropped_shape(STORED), base.file_bytes(folder, paths))


def inspect(path: str, options: ReadOptions) -> Inspected:
    shape, dtype, zipped = stored_as(path, options.key)
    size = math.prod(shape) * dtype.itemsize
    if size > MOST_BYTES:
        raise BadFile(f"it declares {show_bytes(size)}, over the limit of {show_bytes(MOST_BYTES)}")
    try:
        array = read_array(path, options.key)
    except DAMAGE as error:
        raise BadFile(f"it is truncated or not a NumPy file ({error})") from None
    Float32Check(options.allow_rounding).take(array).require()
    traits = {
        "npz files": zipped,
        "structured arrays": dtype.names is not None,
        "big-endian arrays": not array.dtype.isnative,
        "Fortran-order arrays": not array.flags.c_contiguous,
        "complex arrays": array.dtype.kind == "c",
        "long doubles": array.dtype.char in "gG",
        "scalars": array.ndim == 0,
        f"dtype {array.dtype.name}": True,
    }
    found = {trait for trait, present in traits.items() if present}
    return Inspected(array.shape, found, notes=field_notes(dtype))


def reference(path: str, _: Inspected, shape: tuple[int, ...], options: ReadOptions) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # values beyond float32 become infinite
        return centre_crop(read_array(path, options.key), shape).real.astype(np.float32)


SCRIPT = ScriptInputs(
    path_is="a folder of npy or npz files, with one sample in each",
    imports="from loaderbench.kit import find_arrays",
    code="key = $key  # the name of the array, if npz files hold several\n"
    "paths, labels, shape, dtype = find_arrays(path, key$options)"
    "  # a smaller shape is a centre crop",
    options=("key", "whole", "allow_rounding"),
    for_differing_shapes="crop",
)
WORKLOAD = base.Workload(
    name="arrays",
    version=2,
    variants={
        "": base.Variant(
            "npy files", base.by_size(256, 1024, 8192), base.by_size(32, 64, 64), 2_450_000
        )
    },
    generate=generate,
    script=SCRIPT,
    baseline="np-load-torch",
    keeps_size=True,
    order=20,
    kind=base.Kind("array", ARRAY_SUFFIXES, rank=4, handed_to=base.rows_if_alone),
    reader=base.Reader(
        ARRAY_SUFFIXES,
        inspect,
        reference,
        np.float32,
        base.Tolerance(relative=1e-6),
        cropped_shape,
    ),
)
