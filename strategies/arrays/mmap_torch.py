"""A memory map for each sample, converted to float32 by torch.

It saves the copy that a read makes, and pays for a mapping and its page faults.
"""

import numpy as np
import torch

from loaderbench.contract import Data, Loader, Sample, Settings
from loaderbench.kit import centre_crop


class MappedFiles:
    def __init__(self, data: Data) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data.paths)

    def __getitem__(self, index: int) -> Sample:
        crop = centre_crop(np.load(self.data.paths[index], mmap_mode="c"), self.data.shape)
        return torch.from_numpy(crop).float(), self.data.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse("npz files", "big-endian arrays", "long doubles")
    return settings.dataloader(MappedFiles(data))
