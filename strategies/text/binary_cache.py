"""Parse each file once into one packed float32 file, and fetch whole batches from its memory map.

Changed files are parsed again.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from loaderbench.kit import PackedArrays, TableLayout, cache_path
from loaderbench.kit.parsers import parse_loadtxt


class BinaryCache(Dataset):
    def __init__(self, tables: PackedArrays, labels: np.ndarray) -> None:
        self.tables, self.labels = tables, labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitems__(self, indices: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        index = np.array(indices, np.int64)
        return torch.from_numpy(self.tables.take(index)), torch.from_numpy(self.labels[index])


def make_loader(
    paths: Sequence[str], labels: np.ndarray, layout: TableLayout, cache_dir: str, **options: Any
) -> DataLoader:
    def convert(path: str) -> np.ndarray:
        return layout.read(path, parse_loadtxt).astype(np.float32)

    tables = PackedArrays.cached(cache_path(cache_dir, "tables", paths), paths, convert)
    return DataLoader(BinaryCache(tables, labels), collate_fn=tuple, **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters import adapt
from loaderbench.adapters.files import layout_of
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Parse once, into a packed file",
    use_when="You train for two epochs or more, whatever the dialect.",
    avoid_when="There is no disk for a second copy.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt(ABOUT, make_loader, data, settings, layout=layout_of(data))
