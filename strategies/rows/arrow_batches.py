"""The table in RAM as one Arrow batch, with one `take` for each batch of the loader.

A table of several chunks would be joined again in each `take`.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch.utils.data import DataLoader, Dataset

from loaderbench.kit.arrow_files import row_values
from loaderbench.kit.row_files import RowFile


class Rows(Dataset):
    def __init__(self, table: RowFile, labels: np.ndarray) -> None:
        values = table.read(np.float32).reshape(len(table), -1)
        column = pa.FixedSizeListArray.from_arrays(values.reshape(-1), values.shape[1])
        self.rows, self.labels, self.shape = pa.record_batch([column], ["x"]), labels, table.shape

    def __len__(self) -> int:
        return len(self.labels)

    def __getitems__(self, indices: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        index = np.array(indices, np.int64)
        return row_values(self.rows.take(index), self.shape), torch.from_numpy(self.labels[index])


def make_loader(table: RowFile, labels: np.ndarray, **options: Any) -> DataLoader:
    return DataLoader(Rows(table, labels), collate_fn=tuple, **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.rows import adapt_rows
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Whole batches from Arrow",
    use_when="The table fits in RAM, and you will add columns of text or lists to it.",
    avoid_when="It has only numbers, or every rank would hold a copy.",
    runs_on="processes",
    holds_data=True,
    holds_float32=True,
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_rows(ABOUT, make_loader, data, settings)
