"""A copy in HDF5 with gzip, whose chunks are half of the patch along each axis."""

from typing import Any

import h5py
from torch.utils.data import DataLoader

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Stored, Volumes, copy_into


def write(source: Stored, target: Stored) -> None:
    with h5py.File(target.path, "w") as file:
        array = file.create_dataset(
            target.name, target.shape, target.dtype, chunks=target.chunks, compression="gzip"
        )
        copy_into(array, source, target.chunks)


def make_loader(volumes: Volumes, cache_dir: str, **options: Any) -> DataLoader:
    return DataLoader(Patches(volumes.copied(cache_dir, "gzip.h5", write, codec="gzip")), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches, with_usual_cache
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="HDF5 with chunks that fit",
    use_when="Any HDF5 library has to read the copy, and your chunks are slices or whole arrays.",
    avoid_when="Your chunks are small already, so that gzip itself is the cost.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings, with_usual_cache)
