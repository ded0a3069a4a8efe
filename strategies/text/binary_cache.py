"""Parse each file once into one packed float32 file, and fetch whole batches from its memory map.

It pays from the second epoch on, whatever the dialect. Changed files are parsed again.
"""

import numpy as np
import torch

from loaderbench.contract import Batch, Data, Dialect, Loader, Settings
from loaderbench.kit import PackedArrays
from loaderbench.kit.tables import read_table

from . import loadtxt


def parse(path: str, dialect: Dialect) -> np.ndarray:
    try:
        return loadtxt.parse(path, dialect)
    except ValueError:
        return read_table(path, dialect)


class BinaryCache:
    def __init__(self, data: Data) -> None:
        rows, columns = data.shape
        dialects = dict(zip(data.paths, data.dialects, strict=True))

        def convert(path: str) -> np.ndarray:
            return parse(path, dialects[path])[:rows, :columns].astype(np.float32)

        self.tables = PackedArrays.cached(data.scratch / "cache.packed", data.paths, convert)
        self.labels = data.labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitems__(self, indices: list[int]) -> Batch:
        index = np.array(indices, np.int64)
        x, label = self.tables.take(index), self.labels[index]
        return torch.from_numpy(x), torch.from_numpy(label), torch.from_numpy(index)


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(BinaryCache(data), collate_fn=tuple)
