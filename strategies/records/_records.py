"""What the formats share: each fetches a whole batch of uint8, which becomes float32 at the end."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

SHUFFLE_BUFFER = 1000
"""For the formats that are read as streams. It is the size in WebDataset's examples."""


def samples(data: Data) -> Iterator[np.ndarray]:
    return map(np.load, data.paths)


def from_bytes(records: Iterable[Any], shape: tuple[int, ...]) -> np.ndarray:
    return np.frombuffer(bytearray().join(records), np.uint8).reshape(-1, *shape)


def as_batch(x: np.ndarray, labels: Sequence[int] | np.ndarray, indices: Sequence[int]) -> Batch:
    label, index = np.array(labels, np.int64), np.array(indices, np.int64)
    return torch.from_numpy(x), torch.from_numpy(label), torch.from_numpy(index)


def floats(batches: Loader) -> Loader:
    return Epochs(lambda: ((x.float(), label, index) for x, label, index in batches))


class Records:
    """A format with random access. Open its file in `fetch`, so that each worker has its own."""

    def __init__(self, data: Data) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data.labels)

    def fetch(self, indices: list[int]) -> np.ndarray:
        raise NotImplementedError

    def __getitems__(self, indices: list[int]) -> Batch:
        return as_batch(self.fetch(indices), self.data.labels[indices], indices)

    def batches(self, settings: Settings) -> Loader:
        return floats(settings.dataloader(self, collate_fn=tuple))
