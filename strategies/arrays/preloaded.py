"""Every sample read once into one array in RAM, and converted by torch.

It needs the whole data set to fit, and a copy for each worker unless they are forked.
"""

import numpy as np
import torch

from loaderbench.contract import Data, Loader, Sample, Settings

from ._crops import crops, storage_dtype

HOLDS_DATA = True


class Preloaded:
    def __init__(self, data: Data) -> None:
        self.array = np.empty((len(data.paths), *data.shape), storage_dtype(data))
        for index, crop in enumerate(crops(data)):
            self.array[index] = crop
        self.labels = data.labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Sample:
        return torch.from_numpy(self.array[index, ...]).float(), self.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(Preloaded(data))
