"""TensorStore with a cache of 100 MB of decoded chunks, which all arrays share.

Its guide is https://google.github.io/tensorstore/python/tutorial.html.
"""

import functools
from typing import Any

import tensorstore

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Volumes
from loaderbench.kit.tensorstores import TensorStoreArray, for_tensorstore
from loaderbench.kit.threads import ThreadLoader

CACHE_BYTES = 100 * 10**6


def make_loader(
    volumes: Volumes, cache_dir: str, cache_bytes: float = CACHE_BYTES, **options: Any
) -> ThreadLoader:
    context = tensorstore.Context({"cache_pool": {"total_bytes_limit": int(cache_bytes)}})
    opener = functools.partial(TensorStoreArray, context=context, recheck_cached_data="open")
    return ThreadLoader(Patches(for_tensorstore(volumes, cache_dir), opener), **options)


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
