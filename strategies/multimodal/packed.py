"""Each modality resized once, and packed into one memory-mapped file.

Only the augmentation is left for each epoch. It pays if the first resize never changes.
"""

import functools

import numpy as np
import torch

from loaderbench.contract import Data, Loader, Sample, Settings
from loaderbench.kit import PackedArrays

from ._scenes import MODALITIES, augment, resized, set_cv_threads


def convert(name: str, path: str) -> np.ndarray:
    with np.load(path) as archive:
        return resized(name, archive[name])


class PackedScenes:
    def __init__(self, data: Data, settings: Settings) -> None:
        set_cv_threads(settings)
        self.settings, self.labels = settings, data.labels
        self.example = np.empty(data.shape, np.float32), 0, 0
        self.packs = {
            name: PackedArrays.cached(
                data.scratch / name, data.paths, functools.partial(convert, name), recipe="256"
            )
            for name in MODALITIES
        }

    def __len__(self) -> int:
        return len(self.labels)

    def _fill(self, index: int, x: np.ndarray) -> None:
        augment({name: pack[index] for name, pack in self.packs.items()}, index, x)

    def read_into(self, index: int, out: list[np.ndarray]) -> None:
        self._fill(index, out[0])
        out[1][...], out[2][...] = self.labels[index], index

    def __getitem__(self, index: int) -> Sample:
        set_cv_threads(self.settings)
        x = np.empty_like(self.example[0])
        self._fill(index, x)
        return torch.from_numpy(x), self.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(PackedScenes(data, settings))
