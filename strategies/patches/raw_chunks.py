"""h5py hands over each chunk as it is stored, and libdeflate decompresses it."""

from typing import Any

from torch.utils.data import DataLoader

from loaderbench.kit.gzip_chunks import open_gzip_chunks
from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Volumes


def make_loader(volumes: Volumes, **options: Any) -> DataLoader:
    return DataLoader(Patches(volumes, open_gzip_chunks), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches, require
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="libdeflate on the raw chunks",
    use_when="The files are HDF5 with gzip, and must stay as they are.",
    avoid_when="The files have another codec, or you have the disk for a copy.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    require(data, "hdf5", "gzip")
    return adapt_patches(ABOUT, make_loader, data, settings)
