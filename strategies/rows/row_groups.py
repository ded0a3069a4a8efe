"""A Parquet copy, whose row groups come in a random order and pass a shuffle buffer.

The copy has small groups, so that the buffer holds rows from many parts of the table.
"""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch.utils.data import DataLoader

from loaderbench.kit import converted
from loaderbench.kit.arrow_files import (
    ShuffledRowGroups,
    group_rows,
    row_batches,
    row_values,
    write_parquet,
)
from loaderbench.kit.row_files import RowFile

GROUPS_IN_THE_BUFFER = 16


def convert(
    labels: np.ndarray, shape: tuple[int, ...], rows: pa.Table
) -> tuple[torch.Tensor, torch.Tensor]:
    return row_values(rows, shape), torch.from_numpy(labels[rows["number"].to_numpy()])


def make_loader(
    table: RowFile,
    labels: np.ndarray,
    cache_dir: str,
    batch_size: int,
    rank: int = 0,
    world_size: int = 1,
    **options: Any,
) -> DataLoader:
    per_group = group_rows(len(table), batch_size)

    def write(folder: Path) -> None:
        write_parquet(folder / "rows.parquet", row_batches(table, per_group))

    path = converted(cache_dir, "row-groups", table.sources, write) / "rows.parquet"
    to_tensors = functools.partial(convert, labels, table.shape)
    batches = ShuffledRowGroups(
        path, batch_size, to_tensors, rank, world_size, GROUPS_IN_THE_BUFFER
    )
    return DataLoader(batches, batch_size=None, **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.rows import adapt_rows
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Parquet row groups through a shuffle buffer",
    use_when="The table is far larger than RAM, so that it has to be read in order.",
    avoid_when="The table is sorted, or you need a full shuffle. Ranks may get unequal batches.",
    runs_on="processes",
    regroups=True,
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_rows(ABOUT, make_loader, data, settings)
