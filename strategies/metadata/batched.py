"""A fixed-width NumPy array, fetched once for each batch through `__getitems__`.

It pays when a sample is so cheap that a Python call for each one is most of the cost.
"""

import numpy as np
import torch

from loaderbench.contract import Batch, Data, Loader, Settings

from ._common import LENGTH, strings


class BatchedArray:
    def __init__(self, data: Data) -> None:
        packed = np.fromiter(strings(data), f"S{LENGTH}", len(data.labels))
        self.characters = packed.view(np.uint8).reshape(-1, LENGTH)
        self.labels = data.labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitems__(self, indices: list[int]) -> Batch:
        index = np.array(indices, np.int64)
        x = self.characters[index][:, ::16].astype(np.float32).reshape(-1, 8, 4, 2)
        return torch.from_numpy(x), torch.from_numpy(self.labels[index]), torch.from_numpy(index)


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(BatchedArray(data), collate_fn=tuple)
