"""This module writes samples as Arrow batches, and streams a Parquet file in a random order."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch.utils.data import IterableDataset, get_worker_info

from loaderbench.kit.row_files import RowFile

GROUP_ROWS, LEAST_GROUPS = 1024, 16
STREAM_ROWS = 1000
"""Each batch of an Arrow stream has this many rows, as in the files that `datasets` writes."""


def in_batches(rows: Iterable[tuple[Any, ...]], schema: pa.Schema, size: int) -> Any:
    """Return a reader of record batches with this `schema`, each with `size` of the `rows`.

    >>> reader = in_batches([(1,), (2,), (3,)], schema, 2)
    """

    def batches() -> Iterator[pa.RecordBatch]:
        remaining = iter(rows)
        while some := list(itertools.islice(remaining, size)):
            yield pa.record_batch([list(column) for column in zip(*some, strict=True)], schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def write_stream(path: Path, rows: Iterable[tuple[Any, ...]], schema: pa.Schema) -> None:
    """Write `rows` to `path`, as an Arrow file of the kind that Hugging Face's `datasets` maps.

    >>> write_stream(Path("all.arrow"), [(1,), (2,)], schema)
    """
    with pa.ipc.new_stream(str(path), schema) as writer:
        for batch in in_batches(rows, schema, STREAM_ROWS):
            writer.write_batch(batch)


def group_rows(count: int, batch_size: int) -> int:
    """Return the size of a Parquet row group, for `count` rows in all.

    A group holds whole batches, and there are enough groups for every worker.

    >>> group_rows(100_000, 48)
    1008
    """
    return batch_size * max(1, min(GROUP_ROWS, count // LEAST_GROUPS) // batch_size)


def write_parquet(path: Path, batches: Any) -> None:
    """Write a row group to `path` for each of the `batches`, without compression.

    >>> write_parquet(Path("all.parquet"), in_batches([(1,), (2,)], schema, 1))
    """
    with pq.ParquetWriter(path, batches.schema, compression="none", use_dictionary=False) as writer:
        for batch in batches:
            writer.write_batch(batch)


def row_batches(table: RowFile, size: int) -> Any:
    """Return a reader of the `table`'s rows, `size` at a time, as the columns `number` and `x`.

    >>> row_values(row_batches(find_rows("rows.npy"), 2).read_next_batch(), (3,)).tolist()
    [[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]]
    """
    width = math.prod(table.shape)
    schema = pa.schema({"number": pa.int64(), "x": pa.list_(pa.float32(), width)})

    def batch(first: int, rows: np.ndarray) -> pa.RecordBatch:
        x = pa.FixedSizeListArray.from_arrays(rows.reshape(-1), width)
        return pa.record_batch([np.arange(first, first + len(rows)), x], schema)

    def batches() -> Iterator[pa.RecordBatch]:
        first, rest = 0, np.empty((0, width), np.float32)
        for block in table.blocks():
            rest = np.concatenate([rest, block.reshape(-1, width)], dtype=np.float32)
            while len(rest) >= size:
                yield batch(first, rest[:size])
                first, rest = first + size, rest[size:]
        if len(rest):
            yield batch(first, rest)

    return pa.RecordBatchReader.from_batches(schema, batches())


def row_values(rows: Any, shape: Sequence[int]) -> torch.Tensor:
    """Return the column `x` of a table or batch from `row_batches`, with rows of this `shape`.

    >>> row_values(row_batches(find_rows("rows.npy"), 2).read_all(), (3,)).shape
    torch.Size([4, 3])
    """
    column = rows["x"].combine_chunks() if isinstance(rows, pa.Table) else rows["x"]
    return torch.tensor(column.flatten().to_numpy()).view(len(rows), *shape)


class ShuffledRowGroups(IterableDataset):
    """This Dataset streams batches from a Parquet file's row groups, in a random order.

    The rows of `buffer` groups are shuffled together.

    Each rank keeps to its own groups. `convert` makes a batch of a table of `batch_size` rows.

    >>> list(ShuffledRowGroups(Path("rows.parquet"), 2, len))
    [2, 2]
    """

    def __init__(
        self,
        path: Path,
        batch_size: int,
        convert: Callable[[pa.Table], Any],
        rank: int = 0,
        world_size: int = 1,
        buffer: int = 1,
    ) -> None:
        self.path, self.batch_size, self.convert = path, batch_size, convert
        self.groups = np.arange(rank, pq.read_metadata(path).num_row_groups, world_size)
        self.buffer, self.epoch = buffer, 0

    def __iter__(self) -> Iterator[Any]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        self.epoch += 1  # persistent workers keep their seed
        random = np.random.default_rng([torch.initial_seed() - worker, self.epoch])
        with pq.ParquetFile(self.path, memory_map=True) as file:
            groups = random.permutation(self.groups)[worker::workers].tolist()
            for first in range(0, len(groups), self.buffer):
                table = file.read_row_groups(groups[first : first + self.buffer], use_threads=False)
                table = table.combine_chunks()  # or each `take` would
                order = random.permutation(len(table))
                for start in range(0, len(table), self.batch_size):
                    yield self.convert(table.take(order[start : start + self.batch_size]))
