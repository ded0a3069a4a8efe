"""Parse each file once into one float32 npy file, and fetch whole batches from its memory map.

It pays from the second epoch on, whatever the dialect of the text.
"""

import numpy as np
import torch

from loaderbench.contract import Batch, Data, Dialect, Loader, Settings
from loaderbench.kit import pack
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
        tables = (table[:rows, :columns] for table in map(parse, data.paths, data.dialects))
        self.path = pack(data.scratch / "cache.npy", tables, len(data.paths), np.float32)
        self.labels = data.labels
        self.array: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitems__(self, indices: list[int]) -> Batch:
        if self.array is None:  # mapped on first use, as a pickled map would be a copy
            self.array = np.asarray(np.load(self.path, mmap_mode="r"))
        index = np.array(indices, np.int64)
        x, label = self.array[index], self.labels[index]
        return torch.from_numpy(x), torch.from_numpy(label), torch.from_numpy(index)


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(BinaryCache(data), collate_fn=tuple)
