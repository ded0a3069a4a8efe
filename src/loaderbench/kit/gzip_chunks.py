"""This module reads HDF5's gzip chunks with libdeflate, which is twice as fast as HDF5's zlib."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import deflate
import numpy as np

from loaderbench.kit.codecs.chunk_grid import Place, shape_of
from loaderbench.kit.codecs.volume_files import Region, library
from loaderbench.kit.patches import USUAL_CHUNK_CACHE, Stored, open_array

DEFLATE, SHUFFLE = 1, 2
"""HDF5 gives these two filters these numbers."""


def _overlaps(span: slice, side: int) -> Iterator[tuple[int, slice, slice]]:
    """Yield each chunk's start along one axis, the part to take, and its place in `span`."""
    for start in range(span.start // side * side, span.stop, side):
        low, high = max(start, span.start), min(start + side, span.stop)
        yield start, slice(low - start, high - start), slice(low - span.start, high - span.start)


class _GzipChunks:
    def __init__(self, dataset: Any, is_shuffled: bool) -> None:
        self.chunks, self.dtype = dataset.chunks, dataset.dtype
        self._dataset, self._is_shuffled = dataset, is_shuffled
        self._read_chunk = dataset.id.read_direct_chunk
        self._bytes = math.prod(self.chunks) * self.dtype.itemsize

    def _by_h5py(self, place: Place, inside: Region) -> Any:
        pairs = zip(place, inside, strict=True)
        return self._dataset[tuple(slice(at + span.start, at + span.stop) for at, span in pairs)]

    def _part(self, place: Place, inside: Region) -> Any:
        try:
            skipped_filters, packed = self._read_chunk(place)
            raw = np.frombuffer(deflate.zlib_decompress(packed, self._bytes), np.uint8)
        except (RuntimeError, OSError, deflate.DeflateError):  # never written, or left unfiltered
            return self._by_h5py(place, inside)
        if skipped_filters:
            return self._by_h5py(place, inside)
        if not self._is_shuffled:
            return raw.view(self.dtype).reshape(self.chunks)[inside]
        planes = [plane[inside] for plane in raw.reshape(self.dtype.itemsize, *self.chunks)]
        return np.stack(planes, axis=-1).view(self.dtype)[..., 0]

    def __getitem__(self, region: Region) -> np.ndarray:
        values = np.empty(shape_of(region), self.dtype)
        for overlap in itertools.product(*map(_overlaps, region, self.chunks)):
            place, inside, target = zip(*overlap, strict=True)
            values[target] = self._part(place, inside)
        return values


def open_gzip_chunks(stored: Stored) -> Any:
    """Open `stored` for `Patches`, so that libdeflate decompresses its chunks.

    An array that is not HDF5 with plain gzip is read by its own library.

    >>> open_gzip_chunks(scans.all_arrays[0])[slice(0, 1), slice(0, 1), slice(3, 5)].tolist()
    [[[3, 4]]]
    """
    array = open_array(stored, keep=True, rdcc_nbytes=USUAL_CHUNK_CACHE)
    if stored.format != "hdf5":
        return array
    plist = array.id.get_create_plist()
    filters = [plist.get_filter(number)[0] for number in range(plist.get_nfilters())]
    is_as_numpy_has_it = array.id.get_type() == library("h5py").h5t.py_create(array.dtype, True)
    if filters not in ([DEFLATE], [SHUFFLE, DEFLATE]) or not is_as_numpy_has_it:
        return array
    if not array.id.get_storage_size():  # with no index of chunks, a raw read is undefined
        return array
    return _GzipChunks(array, SHUFFLE in filters)
