"""Each worker keeps its handles, and 128 MiB of RAM for decompressed HDF5 chunks.

Each array has its own cache, and gets its share of those bytes.
"""

import functools
import math
from typing import Any

import h5py
from torch.utils.data import DataLoader

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Stored, Volumes, open_array

CACHE_BYTES = 128 * 2**20


def overhead(stored: Stored) -> float:
    """HDF5 inflates a gzip chunk into a buffer that it doubles, and counts only the chunk."""
    array = open_array(stored)
    if stored.format != "hdf5" or array.compression != "gzip" or array.shuffle:
        return 1
    size, packed = math.prod(stored.chunks) * stored.itemsize, list[int]()
    array.id.chunk_iter(lambda chunk: packed.append(chunk.size))
    held = [one * 2 ** max(0, math.ceil(math.log2(size / one))) for one in packed] or [size]
    return sum(held) / len(held) / size


def cache_sizes(volumes: Volumes, cache_bytes: float) -> dict[Stored, float]:
    share = cache_bytes / sum(stored.nbytes for stored in volumes.all_arrays)
    return {stored: share * stored.nbytes / overhead(stored) for stored in volumes.all_arrays}


def open_cached(sizes: dict[Stored, float], stored: Stored) -> Any:
    """The size is set for the array, as `rdcc_nbytes` is ignored if its file is open already."""
    if stored.format != "hdf5":
        return open_array(stored, keep=True)
    access = h5py.h5p.create(h5py.h5p.DATASET_ACCESS)
    access.set_chunk_cache(10_007, int(sizes[stored]), 0)
    file = h5py.File(stored.path, "r")
    return h5py.Dataset(h5py.h5d.open(file.id, stored.name.encode(), access), readonly=True)


def make_loader(volumes: Volumes, cache_bytes: float = CACHE_BYTES, **options: Any) -> DataLoader:
    opener = functools.partial(open_cached, cache_sizes(volumes, cache_bytes))
    return DataLoader(Patches(volumes, opener), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_cached, require
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="A larger chunk cache",
    use_when="The cache of each worker holds a good part of all your data.",
    avoid_when="The data is many times the size of the cache, which then rarely has a chunk.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    require(data, "hdf5")
    return adapt_cached(ABOUT, make_loader, data, settings, CACHE_BYTES, cache_sizes)
