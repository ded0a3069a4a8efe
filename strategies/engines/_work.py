"""The work that every engine runs: the same two functions, `read` and `convert`.

Threads make whole float32 batches. Processes send the narrow batch, which the main one converts.
"""

from collections.abc import Iterator

import numpy as np
import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ..arrays.threaded import NpyFiles
from ..images.threaded import ImageFiles


def files_of(data: Data) -> ImageFiles | NpyFiles:
    return NpyFiles(data) if data.paths[0].endswith(".npy") else ImageFiles(data)


class Work:
    def __init__(self, data: Data) -> None:
        self.files, self.labels, self.shape = files_of(data), data.labels, data.shape

    def __len__(self) -> int:
        return len(self.labels)

    def _batch(self, x: torch.Tensor, indices: list[int]) -> Batch:
        index = np.array(indices, np.int64)
        return x, torch.from_numpy(self.labels[index]), torch.from_numpy(index)

    def whole(self, indices: list[int]) -> Batch:
        x = torch.empty(len(indices), *self.shape)
        for out, index in zip(x, indices, strict=True):
            self.files.convert(self.files.read(index), out)
        return self._batch(x, indices)

    def narrow(self, indices: list[int]) -> Batch:
        x = torch.empty(0)
        for row, index in enumerate(indices):
            stored = self.files.read(index)
            x = x if row else torch.empty(len(indices), *self.shape, dtype=stored.dtype)
            x[row] = stored
        return self._batch(x, indices)

    def widened(self, batches: Loader) -> Loader:
        def epoch() -> Iterator[Batch]:
            for stored, label, index in batches:
                x = torch.empty(stored.shape)
                self.files.convert(stored, x)
                yield x, label, index

        return Epochs(epoch)


def shuffled_batches(data: Data, settings: Settings) -> torch.utils.data.BatchSampler:
    order = torch.utils.data.RandomSampler(data.paths)
    return torch.utils.data.BatchSampler(order, settings.batch_size, drop_last=False)
