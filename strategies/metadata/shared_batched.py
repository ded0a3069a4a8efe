"""The kit's `SharedList`, fetched once for each batch through `__getitems__`.

It has the speed of a batched fetch, and one copy under every start method.
"""

import numpy as np
import torch

from loaderbench.contract import Batch, Data, Loader, Settings
from loaderbench.kit import SharedList

from ._common import LENGTH, strings


class SharedBatches:
    def __init__(self, strings: SharedList[str], labels: np.ndarray) -> None:
        self.strings, self.labels = strings, labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitems__(self, indices: list[int]) -> Batch:
        text = "".join(self.strings.take(indices)).encode()
        x = np.frombuffer(text, np.uint8).reshape(-1, LENGTH)[:, ::16].astype(np.float32)
        index = torch.from_numpy(np.array(indices, np.int64))
        return torch.from_numpy(x).view(-1, 8, 4, 2), torch.from_numpy(self.labels)[index], index


def loader(data: Data, settings: Settings) -> Loader:
    dataset = SharedBatches(SharedList(strings(data)), data.labels)
    return settings.dataloader(dataset, collate_fn=tuple)
