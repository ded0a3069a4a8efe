"""A copy in HDF5 with chunks that fit the patch, and Blosc LZ4 in place of gzip."""

from typing import Any

import h5py
import hdf5plugin
from torch.utils.data import DataLoader

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Stored, Volumes, copy_into


def write(source: Stored, target: Stored) -> None:
    with h5py.File(target.path, "w") as file:
        array = file.create_dataset(
            target.name, target.shape, target.dtype, chunks=target.chunks, **hdf5plugin.Blosc("lz4")
        )
        copy_into(array, source, target.chunks)


def make_loader(volumes: Volumes, cache_dir: str, **options: Any) -> DataLoader:
    return DataLoader(Patches(volumes.copied(cache_dir, "lz4.h5", write, codec="lz4")), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches, with_usual_cache
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="HDF5 with LZ4",
    use_when="You want to keep h5py and a compressed file.",
    avoid_when="A tool without the Blosc filter has to read the copy.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings, with_usual_cache)
