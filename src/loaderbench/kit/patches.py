"""This module cuts random patches from HDF5, Zarr or NIfTI arrays, and from their masks alike."""

import functools
import hashlib
import math
import os
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from loaderbench.kit.codecs import chunk_grid, volume_files
from loaderbench.kit.codecs.array_files import storage_dtype
from loaderbench.kit.codecs.volume_files import HDF5_SUFFIXES, NIFTI_SUFFIXES, Region
from loaderbench.kit.conversion import converted
from loaderbench.kit.draws import Key
from loaderbench.kit.files.errors import DataError, reading
from loaderbench.kit.files.folders import ZARR, find_files
from loaderbench.kit.files.inspection import ReadOptions, warn_of
from loaderbench.kit.files.labels import PathLike
from loaderbench.kit.files.patch_axes import parse_patch, with_axes
from loaderbench.kit.files.precision import Float32Check
from loaderbench.kit.files.volume_search import Search, Volume

Stored = volume_files.StoredArray
VOLUME_SUFFIXES = HDF5_SUFFIXES | NIFTI_SUFFIXES | {ZARR}
FORMATS = {".h5": "hdf5", ".zarr": "zarr", ".nii": "nifti", ".npy": "npy", ".b2nd": "blosc2"}
USUAL_CHUNK_CACHE = 2**20
"""This was HDF5's default chunk cache before version 2.0.

Since then it keeps 8 MiB for each open array.
"""
NOISE = 1e-5
"""Values of a volume may merge in float32 if they differ by less than this share of its range."""


@dataclass(frozen=True)
class Volumes:
    """This class holds the arrays that `find_volumes` found.

    An epoch has a patch for each of the `labels`.

    A sample is float32, with the image's channels and then the mask's before the patch's axes.

    >>> find_volumes("scans", key="image", mask="mask", patch=(4, 4, 4)).shape
    (2, 4, 4, 4)
    """

    arrays: tuple[Volume, ...]
    patch: tuple[int, ...]
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return sum(math.prod(stored.channel_shape) for stored in self.arrays[0]), *self.patch

    @property
    def all_arrays(self) -> list[Stored]:
        return [stored for volume in self.arrays for stored in volume]

    def place(self, key: Key) -> tuple[Volume, tuple[int, ...]]:
        """Return the volume and the patch's corner for an `(index, seed)` key.

        All volumes get equally many patches, and all corners in a volume are equally likely.
        """
        index, seed = key
        volume, rng = self.arrays[index * len(self.arrays) // len(self)], random.Random(seed)
        rooms = (size - side for size, side in zip(volume[0].extent, self.patch, strict=True))
        return volume, tuple(rng.randint(0, room) for room in rooms)

    def windows(self, key: Key, x: np.ndarray) -> Iterator[tuple[Stored, Region, np.ndarray]]:
        """Yield each array of this patch, the region to read, and the view that is to hold it.

        The view takes the values as they are stored. They are in `x`, decoded and checked, when the
        loop goes on.
        """
        (volume, corner), filled = self.place(key), 0
        for stored in volume:
            others, channels = stored.channel_shape, math.prod(stored.channel_shape)
            view = x[filled : filled + channels].reshape(*others, *self.patch)
            if stored.axes[0] != len(others):
                view = np.moveaxis(view, range(len(others), view.ndim), stored.axes)
            filled += channels
            if not (stored.may_round or stored.is_encoded):
                yield stored, stored.region(corner, self.patch), view
                continue
            as_stored = np.empty(view.shape, stored.dtype)
            yield stored, stored.region(corner, self.patch), as_stored
            check = Float32Check(not stored.may_round, noise=NOISE)
            view[...] = _checked(stored, as_stored, check)
            if check.changed or check.merged:
                _check_all(stored)

    def folder_for(self, cache_dir: PathLike, name: str, write: Callable[[Path], None]) -> Path:
        """Return a cached folder that `write` has filled, as `converted` does.

        Other arrays of the same files get another folder.
        """
        files = [file for stored in self.all_arrays for file in volume_files.files_of(stored)]
        which = repr([self.patch, [stored.name for stored in self.all_arrays]])
        name = f"{name}-{hashlib.sha256(which.encode()).hexdigest()[:8]}"
        return converted(cache_dir, name, list(dict.fromkeys(files)), write, self.all_arrays)

    def copied(
        self,
        cache_dir: PathLike,
        name: str,
        write: Callable[[Stored, Stored], None],
        codec: str = "",
        chunks_for: Callable[[Stored, Sequence[int]], tuple[int, ...]] = chunk_grid.fitting_chunks,
    ) -> "Volumes":
        """Return these volumes as a copy, which `write(source, target)` makes of each array once.

        The extension of `name` is the copy's format. A target has `chunks_for(source, patch)`.
        """
        sources, patch, suffix = self.all_arrays, self.patch, os.path.splitext(name)[1]

        def target(folder: Path, number: int) -> Stored:
            source = sources[number]
            dtype = np.dtype(source.dtype) if source.is_encoded else storage_dtype([source.dtype])
            return replace(
                source,
                path=str(folder / f"{number}{suffix}"),
                name="data",
                format=FORMATS[suffix],
                dtype=dtype.name,
                itemsize=dtype.itemsize,
                chunks=chunks_for(source, patch),
                codec=codec,
                linked=(),
                may_round=False,  # `read_blocks` has checked all of it
            )

        def write_all(folder: Path) -> None:
            for number, source in enumerate(sources):
                write(source, target(folder, number))

        folder = self.folder_for(cache_dir, name, write_all)
        targets = (target(folder, number) for number in range(len(sources)))
        return replace(self, arrays=tuple(tuple(next(targets) for _ in v) for v in self.arrays))


def open_array(stored: Stored, *, keep: bool = False, **of_h5py: Any) -> Any:
    """Return the array as h5py, zarr or nibabel gives it.

    With `keep`, nibabel leaves its file open.

    >>> open_array(scans.all_arrays[0])[0, 0, :2].tolist()
    [0, 1]
    """
    return volume_files.opened(stored, keep=keep, **of_h5py)


@contextmanager
def reading_array(stored: Stored) -> Iterator[None]:
    """Turn a library's error inside this context into a `DataError` that names the array.

    >>> with reading_array(stored := scans.all_arrays[0]):
    ...     values = open_array(stored)[:2]
    """
    with reading(stored.place):
        try:
            yield
        except (DataError, ImportError, MemoryError, FileNotFoundError, PermissionError):
            raise
        except Exception as error:
            cause = " ".join(str(error).split())
            raise DataError(f"it is truncated or damaged ({cause})") from error


def _checked(stored: Stored, values: np.ndarray, check: Float32Check) -> np.ndarray:
    decoded = stored.decoded(values)
    with reading(stored.place):
        are_whole = values.dtype.kind in "iu" and not stored.is_scaled
        check.take(decoded.ravel("K"), are_whole=are_whole)
    return decoded


@functools.cache
def _check_all(stored: Stored) -> None:
    """Check the whole array for values that float32 would harm.

    A patch that seems harmed may be only a plateau, so the whole array decides.
    """
    for _ in read_blocks(stored):
        pass


def read_blocks(stored: Stored, unit: Sequence[int] = ()) -> Iterator[tuple[Region, np.ndarray]]:
    """Yield all of an array, up to 128 MiB at a time, in regions that hold whole chunks of `unit`.

    The values are as they are stored. What float32 would lose of them raises `DataError`.

    >>> [(region, values)] = read_blocks(scans.all_arrays[0])
    """
    check = Float32Check(noise=NOISE)
    with reading_array(stored):
        array = open_array(stored, keep=True)
    for region in chunk_grid.blocks(stored, unit or stored.chunks or [1] * len(stored.shape)):
        with reading_array(stored):
            values = np.asarray(array[region])
        if stored.may_round:
            _checked(stored, values, check)
        yield region, values
    with reading(stored.place):
        check.require()


def copy_into(array: Any, source: Stored, unit: Sequence[int] = ()) -> None:
    """Fill an `array` of any library from `source`, with no more than a block in RAM.

    >>> copy_into(np.empty((8, 8, 8)), scans.all_arrays[0])
    """
    for region, values in read_blocks(source, unit):
        array[region] = values


def _write_npy(source: Stored, target: Stored) -> None:
    copy_into(np.lib.format.open_memmap(target.path, "w+", target.dtype, target.shape), source)


def as_npy(volumes: Volumes, cache_dir: PathLike) -> Volumes:
    """Return the `volumes` as memory-mapped npy files, which are written once into `cache_dir`.

    >>> x, label = Patches(as_npy(scans, "cache"))[0, 7]
    """
    return volumes.copied(cache_dir, "plain.npy", _write_npy)


def covering_count(arrays: Sequence[Volume], patch: Sequence[int]) -> int:
    """Return how many patches hold as many values as the volumes, and at least one per volume."""
    return max(len(arrays), sum(math.prod(one[0].extent) for one in arrays) // math.prod(patch))


def _refuse(_: str, error: DataError) -> None:
    raise error


def find_volumes(
    path: PathLike,
    key: str | None = None,
    patch: Sequence[int] | int | str | None = None,
    count: int | None = None,
    **options: Any,
) -> Volumes:
    """Return the arrays named `key` in the HDF5 files, Zarr stores or NIfTI files at `path`.

    An epoch has `count` patches, or else as many values as the data. A patch's label is the number
    of its volume. The `options` are those of `run --data`, such as `mask`.

    >>> len(find_volumes("scans", key="image", patch=4))
    8
    """
    sides = "x".join(map(str, np.atleast_1d(patch).tolist())) if patch is not None else ""
    chosen = ReadOptions(key, patch=parse_patch(sides) if sides else None, **options)
    search = Search(os.path.abspath(path), chosen, _refuse)
    found = search.volumes(find_files(path, VOLUME_SUFFIXES, whole=True))
    arrays, fitted = with_axes(found, chosen)
    warn_of(search.notes)
    count = count or covering_count(arrays, fitted)
    return Volumes(arrays, fitted, np.arange(count) * len(arrays) // count)
