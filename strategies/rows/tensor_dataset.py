"""The whole table as one float32 tensor in a `TensorDataset`.

DataLoader indexes it once for each row, and stacks the rows again.
"""

from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

from loaderbench.kit.row_files import RowFile


def make_loader(table: RowFile, labels: np.ndarray, **options: Any) -> DataLoader:
    rows = torch.from_numpy(table.read(np.float32))
    return DataLoader(TensorDataset(rows, torch.from_numpy(labels)), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.rows import adapt_rows
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="TensorDataset",
    use_when="Rows are large, or your model is the slow part.",
    avoid_when="Rows are small, so that indexing each one is most of the cost.",
    runs_on="processes",
    holds_data=True,
    holds_float32=True,
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_rows(ABOUT, make_loader, data, settings)
