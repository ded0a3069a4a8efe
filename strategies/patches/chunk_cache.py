"""Each worker keeps its handles, and 128 MiB of decompressed HDF5 chunks.

Each array has its own cache, and gets its share of those bytes.
"""

import functools
from typing import Any

from torch.utils.data import DataLoader

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Stored, Volumes, open_array

CACHE_BYTES = 128 * 2**20


def open_cached(share: float, stored: Stored) -> Any:
    cache = {"rdcc_nbytes": int(share * stored.nbytes), "rdcc_nslots": 10_007, "rdcc_w0": 0}
    return open_array(stored, keep=True, **cache)


def cached_share(volumes: Volumes, cache_bytes: float) -> float:
    return cache_bytes / sum(stored.nbytes for stored in volumes.all_arrays)


def make_loader(volumes: Volumes, cache_bytes: float = CACHE_BYTES, **options: Any) -> DataLoader:
    opener = functools.partial(open_cached, cached_share(volumes, cache_bytes))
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
    return adapt_cached(ABOUT, make_loader, data, settings, CACHE_BYTES)
