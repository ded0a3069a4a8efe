"""The table in a DataFrame, with `iloc` for each sample.

pandas builds a Series for every row.
"""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, Dataset

from loaderbench.kit.row_files import RowFile


class Frame(Dataset):
    def __init__(self, table: RowFile, labels: np.ndarray) -> None:
        self.frame = pd.DataFrame(table.read().reshape(len(table), -1), copy=False)
        self.shape, self.labels = table.shape, labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        row = self.frame.iloc[index].to_numpy().reshape(self.shape)
        return torch.tensor(row, dtype=torch.float32), self.labels[index]


def make_loader(table: RowFile, labels: np.ndarray, **options: Any) -> DataLoader:
    return DataLoader(Frame(table, labels), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.rows import adapt_rows
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="pandas iloc for each row",
    use_when="Each sample needs pandas' own operations on its row.",
    avoid_when="The rows are only numbers, which an array gives far faster.",
    runs_on="processes",
    holds_data=True,
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_rows(ABOUT, make_loader, data, settings)
