"""`np.load` for each sample, converted to float32 by NumPy.

The usual first attempt. The conversion, not the read, is most of its cost.
"""

import numpy as np
import torch

from loaderbench.contract import Data, Loader, Sample, Settings
from loaderbench.kit import centre_crop, read_array


class NpyFiles:
    def __init__(self, data: Data) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data.paths)

    def __getitem__(self, index: int) -> Sample:
        array = read_array(self.data.paths[index], self.data.key).astype(np.float32)
        return torch.as_tensor(centre_crop(array, self.data.shape)), self.data.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(NpyFiles(data))
