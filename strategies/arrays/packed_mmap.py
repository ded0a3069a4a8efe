"""All samples packed once into one npy file, which each worker maps.

No file is opened for a sample, and the pages belong to the page cache, not to the workers.
"""

import numpy as np
import torch

from loaderbench.contract import Data, Loader, Sample, Settings
from loaderbench.kit import pack

from ._crops import crops, storage_dtype


class PackedFile:
    def __init__(self, data: Data) -> None:
        self.path = pack(
            data.scratch / "all.npy", crops(data), len(data.paths), storage_dtype(data)
        )
        self.labels = data.labels
        self.array: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Sample:
        if self.array is None:  # mapped on first use, as a pickled map would be a copy
            self.array = np.load(self.path, mmap_mode="c")
        return torch.from_numpy(self.array[index, ...]).float(), self.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(PackedFile(data))
