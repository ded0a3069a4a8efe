"""The kit's `SharedList` of bytes, fetched once for each batch through `__getitems__`.

It has the speed of a batched fetch, and one copy under every start method.
"""

import numpy as np
import torch

from loaderbench.contract import Batch, Data, Loader, Settings
from loaderbench.kit import SharedList

from ._common import strings


class SharedBatches:
    def __init__(self, strings: SharedList[bytes], labels: np.ndarray) -> None:
        self.strings, self.labels = strings, labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitems__(self, indices: list[int]) -> Batch:
        picked = b"".join([text[::16] for text in self.strings.take(indices)])
        x = np.frombuffer(picked, np.uint8).astype(np.float32)
        index = torch.from_numpy(np.array(indices, np.int64))
        return torch.from_numpy(x).view(-1, 8, 4, 2), torch.from_numpy(self.labels)[index], index


def loader(data: Data, settings: Settings) -> Loader:
    dataset = SharedBatches(SharedList(map(str.encode, strings(data))), data.labels)
    return settings.dataloader(dataset, collate_fn=tuple)
