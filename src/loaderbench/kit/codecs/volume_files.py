"""This module opens the arrays of HDF5, Zarr and NIfTI files, each with its usual library."""

import base64
import functools
import importlib
import importlib.util
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from loaderbench.kit.files.errors import BadFile, MissingLibrary
from loaderbench.kit.files.folders import ZARR_MARKS

HDF5_SUFFIXES = frozenset({".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4"})
NIFTI_SUFFIXES = frozenset({".nii", ".nii.gz"})
NO_COMPRESSION = {"shuffle", "fletcher32", "crc32c"}
OTHER_FORMATS = {
    b"CDF": "classic NetCDF, which h5py cannot read: convert it with `nccopy -k nc4`",
    b"\x0e\x03\x13": "HDF4, which h5py cannot read: convert it with `h4toh5`",
}
"""This maps the first bytes of a file that h5py cannot read to advice for the user."""
Region = tuple[slice, ...]


@dataclass(frozen=True)
class StoredArray:
    path: str
    name: str
    """The array has this name in its file or store. It is empty if that holds a single array."""
    format: str
    shape: tuple[int, ...]
    dtype: str
    """The library gives values of this dtype, which for a scaled NIfTI file are floats."""
    itemsize: int
    """A stored value takes this many bytes."""
    chunks: tuple[int, ...] = ()
    codec: str = ""
    axes: tuple[int, ...] = ()
    """A patch cuts these axes. The others are channels."""
    linked: tuple[str, ...] = ()
    """These other files hold values of the array."""
    may_round: bool = False
    """This is true if float32 could change the values, and the user has not allowed that."""
    missing: tuple[float, ...] = ()
    """These stored values stand for NaN. This field and the next come from CF attributes."""
    meant_as: str = ""
    """`_Unsigned` says that the stored bits are of this dtype."""
    scale: float = 1
    offset: float = 0

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields without cached properties, as MONAI names its copies by the pickle."""
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @property
    def is_scaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    @functools.cached_property
    def is_encoded(self) -> bool:
        return bool(self.missing or self.meant_as or self.is_scaled)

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

    def decoded(self, stored: np.ndarray) -> np.ndarray:
        """Return what the `stored` values mean, as xarray's `mask_and_scale` has it."""
        values = stored.astype(self.meant_as) if self.meant_as else stored
        if not (self.missing or self.is_scaled):
            return values
        values = values.astype(float if self.is_scaled else np.result_type(values, np.float32))
        for one in self.missing:
            values[stored == stored.dtype.type(one)] = np.nan
        return values * self.scale + self.offset if self.is_scaled else values

    def region(self, corner: Sequence[int], size: Sequence[int]) -> Region:
        """Return the slices of a box with all its channels, as far as the array reaches."""
        cut = dict(zip(self.axes, zip(corner, size, strict=True), strict=True))
        spans = (cut.get(axis, (0, whole)) for axis, whole in enumerate(self.shape))
        return tuple(
            slice(start, min(start + length, whole))
            for (start, length), whole in zip(spans, self.shape, strict=True)
        )


@functools.cache
def library(name: str) -> Any:
    """Import the library `name`. For h5py, also load hdf5plugin's filters if it is installed."""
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
    """Open `stored` as an array that a `Region` can index.

    An HDF5 file closes when nothing refers to its array.
    """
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


def _links() -> Any:
    return importlib.import_module("loaderbench.kit.codecs.hdf5_links")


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


def _encoding(array: Any) -> dict[str, Any]:
    """Return the fields of `StoredArray` that the array's CF attributes set."""
    attributes, dtype = getattr(array, "attrs", {}), np.dtype(array.dtype)
    found: dict[str, Any] = {}
    for name, field in [("scale_factor", "scale"), ("add_offset", "offset")]:
        if name in attributes:
            [found[field]] = _numbers(name, attributes[name], most=1)
    unsigned = np.ravel(attributes.get("_Unsigned", "")).astype(str)[0].lower()
    if (dtype.kind, unsigned) in [("i", "true"), ("u", "false")]:
        found["meant_as"] = f"{'u' if dtype.kind == 'i' else 'i'}{dtype.itemsize}"
    fill = attributes.get("_FillValue")
    zarr_format = getattr(getattr(array, "metadata", None), "zarr_format", None)
    if zarr_format == 3 and isinstance(fill, str) and fill.endswith("="):  # as xarray writes it
        fill = np.frombuffer(base64.b64decode(fill), "<f8")
    elif zarr_format == 2 and "_ARRAY_DIMENSIONS" in attributes and (array.fill_value or found):
        fill = array.fill_value  # a plain 0 is only Zarr's default
    missing = _numbers("_FillValue", fill)
    missing += _numbers("missing_value", attributes.get("missing_value"))
    if dtype.kind in "iu":
        ranges = np.iinfo(dtype), np.iinfo(found.get("meant_as", dtype))
        whole = (
            int(one)
            for one in missing
            if any(r.min <= one <= r.max for r in ranges) and one % 1 == 0
        )
        missing = [np.array(one).astype(dtype).item() for one in whole]
    return found | {"missing": tuple(one for one in missing if not math.isnan(one))}


def _numbers(name: str, value: Any, most: float = math.inf) -> list[Any]:
    numbers = np.ravel([] if value is None else value)
    with suppress(ValueError, TypeError):
        if numbers.size <= most:
            return list((numbers if numbers.dtype.kind in "iu" else numbers.astype(float)).tolist())
    raise BadFile(f"its attribute {name} is {value!r}, and not a number")


def _zarr_members(path: str, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the name and object of a Zarr group, and of everything below it.

    Consolidated metadata is not used, as it goes stale when an array is written again.
    """
    group = library("zarr").open_group(path, path=name, mode="r", use_consolidated=False)
    yield name, group
    for _, member in group.members():
        is_array = hasattr(member, "shape")
        yield from [(member.path, member)] if is_array else _zarr_members(path, member.path)


class Container:
    """A container is one file or store, with the arrays of numbers in it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.format = "zarr" if os.path.isdir(path) else "nifti" if is_nifti(path) else "hdf5"
        if self.format == "zarr":
            self._root = library("zarr").open(path, mode="r")
            if not hasattr(self._root, "shape"):
                self._root = library("zarr").open_group(path, mode="r", use_consolidated=False)
        elif self.format == "nifti":
            self._root = library("nibabel").load(path)
        elif library("h5py").is_hdf5(path):
            self._root = library("h5py").File(path, "r")
        else:
            with open(path, "rb") as file:
                raise BadFile(f"it is {OTHER_FORMATS.get(file.read(3), 'not an HDF5 file')}")
        self._is_one_array = hasattr(self._root, "shape")

    def has(self, name: str) -> bool:
        return not self._is_one_array and hasattr(self._root.get(name), "shape")

    def _members(self) -> Iterable[tuple[str, Any]]:
        if self._is_one_array:
            return [("", self._array(""))]
        return self._in_store if self.format == "zarr" else _links().members(self._root)

    @functools.cached_property
    def _in_store(self) -> list[tuple[str, Any]]:
        is_group = self.format == "zarr" and not self._is_one_array
        return list(_zarr_members(self.path)) if is_group else []

    @functools.cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shape of each array of numbers that has two axes or more, by name."""
        arrays = ((name, one) for name, one in self._members() if hasattr(one, "shape"))
        shapes = {name: tuple(one.shape) for name, one in arrays if _holds_numbers(one)}
        return {name: shapes[name] for name in sorted(shapes) if len(shapes[name]) > 1}

    @functools.cached_property
    def pyramids(self) -> dict[str, list[str]]:
        """Return the levels of each OME image, finest first, by the name of its group."""
        found = {}
        for name, member in self._in_store:
            for scales in member.attrs.get("ome", member.attrs).get("multiscales", [])[:1]:
                found[name] = [level["path"] for level in scales.get("datasets", [])]
        return {name: levels for name, levels in found.items() if levels}

    def is_ome_label(self, name: str) -> bool:
        image, labels, _ = f"/{name}".partition("/labels/")
        return bool(labels) and image[1:] in self.pyramids

    def identity(self, name: str) -> Any:
        """Return an identity for an array, which is the same under each name that links give it."""
        return _links().identity(self._array(name)) if self.format == "hdf5" else name

    def _array(self, name: str) -> Any:
        return self._root[name] if name else getattr(self._root, "dataobj", self._root)

    def describe(self, name: str) -> StoredArray:
        array = self._array(name)
        dtype, chunks = np.dtype(array.dtype), tuple(getattr(array, "chunks", None) or ())
        if not _holds_numbers(array):
            raise BadFile(f"array {name!r} holds no real numbers, but {array.shape} of {dtype}")
        read_as, linked = dtype.name, tuple[str, ...]()
        if self.format == "hdf5":
            codec = _hdf5_codec(array)
            linked = tuple(sorted(set(_links().files_behind(array)) - {self.path}))
        elif self.format == "zarr":
            names = (type(one).__name__.lower().removesuffix("codec") for one in array.compressors)
            codec = "+".join(one for one in names if one not in NO_COMPRESSION)
        else:
            codec = "gzip" if self.path.lower().endswith(".gz") else ""
            if (array.slope, array.inter) != (1, 0):
                reach = abs(array.inter) + abs(array.slope) * 256**dtype.itemsize
                read_as = "float32" if reach < 2**24 * min(1, abs(array.slope)) else "float64"
            needed = array.offset + math.prod(array.shape) * dtype.itemsize
            if not codec and os.path.getsize(self.path) < needed:
                raise BadFile(f"it is truncated: its header declares {needed:,} bytes")
        layout = tuple(array.shape), read_as, dtype.itemsize, chunks, codec
        return StoredArray(self.path, name, self.format, *layout, linked=linked, **_encoding(array))

    @property
    def affine(self) -> np.ndarray:
        return np.asarray(getattr(self._root, "affine", np.eye(4)))
