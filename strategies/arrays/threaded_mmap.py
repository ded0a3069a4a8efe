"""`threaded`, with each file mapped once and converted straight from the page cache.

It saves the read's copy from the second epoch on. Files beyond the limit on mappings are read.
"""

import os

import numpy as np
import torch

from loaderbench.contract import Data, Loader, Settings
from loaderbench.kit import centre_crop

from .._threads import on_threads
from .threaded import NpyFiles

MOST_MAPS = 30_000
"""Linux allows a process 65,530 by default."""


def map_npy(path: str) -> np.ndarray:
    """NumPy's own map would hold a file descriptor for as long as it lives."""
    like = np.load(path, mmap_mode="r")
    raw = torch.from_file(path, shared=False, size=os.path.getsize(path), dtype=torch.uint8)
    return np.ndarray(like.shape, like.dtype, raw.numpy(), like.offset, like.strides)


class MappedFiles(NpyFiles):
    def __init__(self, data: Data) -> None:
        super().__init__(data)
        self.crops: dict[int, torch.Tensor] = {}

    def read(self, index: int) -> torch.Tensor:
        if index >= MOST_MAPS:
            return super().read(index)
        if index not in self.crops:
            crop = centre_crop(map_npy(self.data.paths[index]), self.data.shape)
            self.crops[index] = torch.from_numpy(crop)
        return self.crops[index]


def loader(data: Data, settings: Settings) -> Loader:
    return on_threads(MappedFiles(data), settings)
