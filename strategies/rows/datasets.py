"""Hugging Face's `datasets` on a mapped Arrow copy, asked for a whole batch at a time.

Its guide is https://huggingface.co/docs/datasets/use_with_pytorch.
"""

from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import torch
from torch.utils.data import DataLoader, Dataset

from loaderbench.kit import converted
from loaderbench.kit.arrow_files import STREAM_ROWS, row_batches, row_values
from loaderbench.kit.row_files import RowFile


class Rows(Dataset):
    def __init__(self, path: Path, labels: np.ndarray, shape: tuple[int, ...]) -> None:
        self.table = datasets.Dataset.from_file(str(path)).with_format("arrow")
        self.labels, self.shape = labels, shape

    def __len__(self) -> int:
        return len(self.labels)

    def __getitems__(self, indices: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        return row_values(self.table[indices], self.shape), torch.from_numpy(self.labels[indices])


def make_loader(table: RowFile, labels: np.ndarray, cache_dir: str, **options: Any) -> DataLoader:
    def write(folder: Path) -> None:
        batches = row_batches(table, STREAM_ROWS)
        with pa.ipc.new_stream(str(folder / "rows.arrow"), batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)

    folder = converted(cache_dir, "datasets", table.sources, write)
    dataset = Rows(folder / "rows.arrow", labels, table.shape)
    return DataLoader(dataset, collate_fn=tuple, **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.rows import adapt_rows
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Hugging Face datasets",
    use_when="Your table comes from the Hub, or you preprocess it with `map`.",
    avoid_when="Rows are small, as it cuts a slice out of the table for each.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_rows(ABOUT, make_loader, data, settings)
