"""Each sample opens its file with h5py, zarr or nibabel, and slices it.

Every chunk that the patch touches is decompressed whole.
"""

from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset

from loaderbench.kit.draws import Key
from loaderbench.kit.patches import Volumes, open_array, reading_array


class Reopened(Dataset):
    def __init__(self, volumes: Volumes) -> None:
        self.volumes = volumes

    def __len__(self) -> int:
        return len(self.volumes)

    def __getitem__(self, key: Key) -> tuple[np.ndarray, int]:
        x = np.empty(self.volumes.shape, np.float32)
        for stored, region, view in self.volumes.windows(key, x):
            with reading_array(stored):
                view[...] = open_array(stored)[region]  # as h5py.File(path)[name][region]
        return x, self.volumes.labels[key[0]]


def make_loader(volumes: Volumes, **options: Any) -> DataLoader:
    return DataLoader(Reopened(volumes), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Opening the file for each patch",
    use_when="Your model is the slow part.",
    avoid_when="The arrays are compressed, and the GPU waits for data.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings)
