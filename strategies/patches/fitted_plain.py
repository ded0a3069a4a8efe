"""A copy in HDF5 with chunks that fit the patch, and no compression."""

from typing import Any

import h5py
from torch.utils.data import DataLoader

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Stored, Volumes, copy_into


def write(source: Stored, target: Stored) -> None:
    with h5py.File(target.path, "w") as file:
        array = file.create_dataset(target.name, target.shape, target.dtype, chunks=target.chunks)
        copy_into(array, source, target.chunks)


def make_loader(volumes: Volumes, cache_dir: str, **options: Any) -> DataLoader:
    return DataLoader(Patches(volumes.copied(cache_dir, "plain.h5", write)), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches, with_usual_cache
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="HDF5 without compression",
    use_when="You want to keep h5py, and have a large, fast disk.",
    avoid_when="The copy would not stay in the page cache, and the disk is slow.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings, with_usual_cache)
