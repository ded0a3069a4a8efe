"""TensorStore with a cache of 100 MB of decoded chunks, which all arrays share.

Its guide is https://google.github.io/tensorstore/python/tutorial.html.
"""

import functools
import os
from typing import Any

import numpy as np
import tensorstore

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Stored, Volumes
from loaderbench.kit.threads import ThreadLoader
from loaderbench.kit.zarr_copies import as_zarr

CACHE_BYTES = 100 * 10**6


class Store:
    def __init__(self, context: tensorstore.Context, stored: Stored) -> None:
        folder = os.path.join(stored.path, stored.name, "")
        driver = "zarr3" if os.path.exists(f"{folder}zarr.json") else "zarr"
        spec = {"driver": driver, "kvstore": {"driver": "file", "path": folder}}
        self.store = tensorstore.open(
            spec, read=True, context=context, recheck_cached_data="open"
        ).result()

    def __getitem__(self, region: tuple[slice, ...]) -> np.ndarray:
        return self.store[region].read().result()


def make_loader(
    volumes: Volumes, cache_dir: str, cache_bytes: float = CACHE_BYTES, **options: Any
) -> ThreadLoader:
    if any(stored.format != "zarr" for stored in volumes.all_arrays):
        volumes = as_zarr(volumes, cache_dir)
    context = tensorstore.Context({"cache_pool": {"total_bytes_limit": int(cache_bytes)}})
    return ThreadLoader(Patches(volumes, functools.partial(Store, context)), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_cached
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="TensorStore with a cache",
    use_when="Your data is Zarr, and the cache holds a good part of it.",
    avoid_when="You need forked workers, in which TensorStore cannot be used after the parent.",
    runs_on="threads",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_cached(ABOUT, make_loader, data, settings, CACHE_BYTES)
