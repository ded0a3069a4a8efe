"""The arrays in HDF5 files, Zarr stores and NIfTI files, each read by its usual library."""

import functools
import importlib
import importlib.util
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from loaderbench.kit.files.errors import Ambiguous, BadFile, MissingLibrary, option
from loaderbench.kit.files.folders import ZARR_MARKS

HDF5_SUFFIXES = frozenset({".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4"})
NIFTI_SUFFIXES = frozenset({".nii", ".nii.gz"})
NO_COMPRESSION = {"shuffle", "fletcher32", "crc32c"}
Region = tuple[slice, ...]


@dataclass(frozen=True)
class StoredArray:
    path: str
    name: str
    """Inside the file or the store. It is empty where that is one array."""
    format: str
    shape: tuple[int, ...]
    dtype: str
    """Of the values as they are read, which for a scaled NIfTI file are floats."""
    itemsize: int
    """Of the values as they are stored."""
    chunks: tuple[int, ...] = ()
    codec: str = ""
    axes: tuple[int, ...] = ()
    """Those that a patch cuts. The others are channels."""
    linked: tuple[str, ...] = ()
    """Other files that hold its values."""
    may_round: bool = False
    """Whether float32 could change its whole numbers, and the user has not allowed that."""

    @property
    def place(self) -> str:
        return f"{self.path}, array {self.name!r}" if self.name else self.path

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.itemsize

    @functools.cached_property
    def extent(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.axes)

    @functools.cached_property
    def channel_shape(self) -> tuple[int, ...]:
        return tuple(size for axis, size in enumerate(self.shape) if axis not in self.axes)

    def require_exact(self, values: np.ndarray) -> None:
        if self.may_round and not -(2**24) < values.min() <= values.max() < 2**24:
            raise Ambiguous(
                f"{self.place}: it has whole numbers from 16,777,216 on, which float32 would "
                f"change. Number them anew, or pass {option(allow_rounding=True)}"
            )

    def region(self, corner: Sequence[int], size: Sequence[int]) -> Region:
        """The index of a box with all its channels, as far as the array reaches."""
        cut = dict(zip(self.axes, zip(corner, size, strict=True), strict=True))
        spans = (cut.get(axis, (0, whole)) for axis, whole in enumerate(self.shape))
        return tuple(
            slice(start, min(start + length, whole))
            for (start, length), whole in zip(spans, self.shape, strict=True)
        )


@functools.cache
def library(name: str) -> Any:
    """h5py comes with the filters of hdf5plugin, where that is installed."""
    if not importlib.util.find_spec(name):
        raise MissingLibrary(f"{name} is not installed: pip install {name}")
    if name == "h5py" and importlib.util.find_spec("hdf5plugin"):
        importlib.import_module("hdf5plugin")
    module = importlib.import_module(name)
    if name == "zarr" and module.__version__.startswith("2."):
        raise MissingLibrary('zarr is too old: pip install "zarr>=3"')
    return module


def is_nifti(path: str) -> bool:
    return path.lower().endswith(tuple(NIFTI_SUFFIXES))


def opened(stored: StoredArray, *, keep: bool = False, **of_h5py: Any) -> Any:
    """What a `Region` can index. An HDF5 file closes when nothing refers to its array."""
    if stored.format == "hdf5":
        return library("h5py").File(stored.path, "r", **of_h5py)[stored.name]
    if stored.format == "zarr":
        return library("zarr").open_array(stored.path, path=stored.name, mode="r")
    if stored.format == "nifti":
        return library("nibabel").load(stored.path, keep_file_open=keep).dataobj
    return np.asarray(np.load(stored.path, mmap_mode="r"))


def files_of(stored: StoredArray) -> Iterator[str]:
    if stored.format != "zarr":
        yield from (stored.path, *stored.linked)
        return
    array, folder = opened(stored), os.path.join(stored.path, stored.name)
    units = zip(stored.shape, array.shards or array.chunks, strict=True)
    places = itertools.product(*(range(-(-size // unit)) for size, unit in units))
    names = itertools.chain(ZARR_MARKS, map(array.metadata.encode_chunk_key, places))
    yield from filter(os.path.isfile, (os.path.join(folder, name) for name in names))


def _holds_numbers(array: Any) -> bool:
    return bool(array.shape and min(array.shape) and np.dtype(array.dtype).kind in "biuf")


def _hdf5_codec(dataset: Any) -> str:
    plist, names = dataset.id.get_create_plist(), []
    for number, _, _, label in map(plist.get_filter, range(plist.get_nfilters())):
        name = label.decode(errors="replace").replace(";", " ").partition(" ")[0].lower()
        if not library("h5py").h5z.filter_avail(number):
            raise BadFile(
                f"it needs the compression filter {number}{name and f' ({name})'}, which this "
                "h5py lacks: pip install hdf5plugin, or set HDF5_PLUGIN_PATH to the filter's folder"
            )
        names.append("gzip" if name == "deflate" else name or f"filter {number}")
    return "+".join(name for name in names if name not in NO_COMPRESSION)


def _hdf5_links(dataset: Any, path: str) -> tuple[str, ...]:
    home = os.path.dirname(dataset.file.filename)
    names = [one.file_name for one in dataset.virtual_sources()] if dataset.is_virtual else []
    files = {dataset.file.filename, *(os.path.join(home, name) for name in names if name != ".")}
    for file in files:
        if not os.path.exists(file):  # HDF5 would give its fill value in place of an error
            raise BadFile(f"its values are in {file}, which is missing")
    return tuple(sorted(files - {path}))


class Container:
    """One file or store, and the arrays of numbers in it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.format = "zarr" if os.path.isdir(path) else "nifti" if is_nifti(path) else "hdf5"
        if self.format == "zarr":
            self._root = library("zarr").open(path, mode="r")
        elif self.format == "nifti":
            self._root = library("nibabel").load(path)
        elif library("h5py").is_hdf5(path):
            self._root = library("h5py").File(path, "r")
        else:
            raise BadFile("it is not an HDF5 file")
        self._is_one_array = hasattr(self._root, "shape")

    def has(self, name: str) -> bool:
        return not self._is_one_array and hasattr(self._root.get(name), "shape")

    @functools.cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of each array of numbers that has two axes or more, by name."""
        members: list[tuple[str, Any]] = []
        if self._is_one_array:
            members = [("", getattr(self._root, "dataobj", self._root))]
        elif self.format == "zarr":
            members = list(self._root.members(max_depth=None))
        else:
            self._root.visititems(lambda *member: members.append(member))
        arrays = ((name, one) for name, one in members if hasattr(one, "shape"))
        return {
            name: tuple(one.shape)
            for name, one in sorted(arrays, key=lambda member: member[0])
            if _holds_numbers(one) and len(one.shape) > 1
        }

    def _array(self, name: str) -> Any:
        return self._root[name] if name else getattr(self._root, "dataobj", self._root)

    def describe(self, name: str) -> StoredArray:
        array = self._array(name)
        dtype, chunks = np.dtype(array.dtype), tuple(getattr(array, "chunks", None) or ())
        if not _holds_numbers(array):
            raise BadFile(f"array {name!r} holds no real numbers, but {array.shape} of {dtype}")
        read_as, linked = dtype.name, tuple[str, ...]()
        if self.format == "hdf5":
            codec, linked = _hdf5_codec(array), _hdf5_links(array, self.path)
        elif self.format == "zarr":
            names = (type(one).__name__.lower().removesuffix("codec") for one in array.compressors)
            codec = "+".join(one for one in names if one not in NO_COMPRESSION)
        else:
            codec = "gzip" if self.path.lower().endswith(".gz") else ""
            read_as = read_as if (array.slope, array.inter) == (1, 0) else "float32"
            needed = array.offset + math.prod(array.shape) * dtype.itemsize
            if not codec and os.path.getsize(self.path) < needed:
                raise BadFile(f"it is truncated: its header declares {needed:,} bytes")
        layout = tuple(array.shape), read_as, dtype.itemsize, chunks, codec
        return StoredArray(self.path, name, self.format, *layout, linked=linked)

    def unapplied(self, name: str) -> list[str]:
        """Attributes by which xarray would change the values, and h5py and zarr do not."""
        attributes = getattr(self._array(name), "attrs", ())
        return [one for one in ("scale_factor", "add_offset") if one in attributes]

    @property
    def affine(self) -> np.ndarray:
        return np.asarray(getattr(self._root, "affine", np.eye(4)))
