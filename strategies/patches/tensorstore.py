"""TensorStore reads your Zarr stores as they are, and other files from a Zarr copy.

Its pool decodes a patch's chunks side by side, while each of the loader's threads waits for one.
Its guide is https://google.github.io/tensorstore/python/tutorial.html.
"""

import os
from typing import Any

import numpy as np
import tensorstore

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Stored, Volumes
from loaderbench.kit.threads import ThreadLoader
from loaderbench.kit.zarr_copies import as_zarr


class Store:
    def __init__(self, stored: Stored) -> None:
        folder = os.path.join(stored.path, stored.name, "")
        driver = "zarr3" if os.path.exists(f"{folder}zarr.json") else "zarr"
        spec = {"driver": driver, "kvstore": {"driver": "file", "path": folder}}
        self.store = tensorstore.open(spec, read=True).result()

    def __getitem__(self, region: tuple[slice, ...]) -> np.ndarray:
        return self.store[region].read().result()


def make_loader(volumes: Volumes, cache_dir: str, **options: Any) -> ThreadLoader:
    if any(stored.format != "zarr" for stored in volumes.all_arrays):
        volumes = as_zarr(volumes, cache_dir)
    return ThreadLoader(Patches(volumes, Store), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="TensorStore",
    use_when="Your data is Zarr, or other tools have to read the copy.",
    avoid_when="You need forked workers, in which TensorStore cannot be used after the parent.",
    runs_on="threads",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings)
