"""MONAI's PersistentDataset saves each volume once, and loads it whole for each patch.

Its guide is https://github.com/Project-MONAI/tutorials/tree/main/acceleration.
"""

from collections.abc import Sequence
from typing import Any

import monai.data
import numpy as np
import torch
from monai.transforms import Transform
from torch.utils.data import DataLoader, Dataset

from loaderbench.kit.draws import Key
from loaderbench.kit.patches import Stored, Volumes, copy_into


class Load(Transform):
    def __call__(self, item: dict[str, Sequence[Stored]]) -> dict[int, torch.Tensor]:
        volume = item["volume"]
        arrays = [np.empty(stored.shape, stored.dtype) for stored in volume]
        for array, stored in zip(arrays, volume, strict=True):
            copy_into(array, stored)
        return dict(enumerate(map(torch.from_numpy, arrays)))


class Cropped(Dataset):
    def __init__(self, volumes: Volumes, loaded: monai.data.Dataset) -> None:
        self.volumes, self.loaded = volumes, loaded
        self.numbers = {volume: number for number, volume in enumerate(volumes.arrays)}

    def __len__(self) -> int:
        return len(self.volumes)

    def __getitem__(self, key: Key) -> tuple[np.ndarray, int]:
        arrays = self.loaded[self.numbers[self.volumes.place(key)[0]]]
        x = np.empty(self.volumes.shape, np.float32)
        for number, (_, region, view) in enumerate(self.volumes.windows(key, x)):
            view[...] = arrays[number][region].numpy()
        return x, self.volumes.labels[key[0]]


def make_loader(volumes: Volumes, cache_dir: str, **options: Any) -> DataLoader:
    folder = volumes.folder_for(cache_dir, "monai", lambda _: None)  # emptied if a file changes
    items = [{"volume": volume} for volume in volumes.arrays]
    loaded = monai.data.PersistentDataset(items, Load(), folder)
    return DataLoader(Cropped(volumes, loaded), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="MONAI's PersistentDataset",
    use_when="You use MONAI's transforms, and cut many patches from each volume that is loaded.",
    avoid_when="You cut one patch at a time from large volumes.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings, lambda _: 0)
