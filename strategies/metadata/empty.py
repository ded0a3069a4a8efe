"""A data set that holds no strings, and gives batches of zeros.

It is the least memory, and the most speed, that a DataLoader with these settings can have.
"""

import numpy as np
import torch

from loaderbench.contract import Batch, Data, Loader, Settings

BARE = True


class Empty:
    def __init__(self, data: Data) -> None:
        self.labels, self.shape = data.labels, data.shape

    def __len__(self) -> int:
        return len(self.labels)

    def __getitems__(self, indices: list[int]) -> Batch:
        index = np.array(indices, np.int64)
        x, label = np.zeros((len(index), *self.shape), np.float32), self.labels[index]
        return torch.from_numpy(x), torch.from_numpy(label), torch.from_numpy(index)


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(Empty(data), collate_fn=tuple)
