"""Writing samples as Arrow batches, and streaming a Parquet file in a random order."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch.utils.data import IterableDataset, get_worker_info

GROUP_ROWS, LEAST_GROUPS = 1024, 16
STREAM_ROWS = 1000
"""In each batch of a stream, as `datasets` writes its own files."""


def in_batches(rows: Iterable[tuple[Any, ...]], schema: pa.Schema, size: int) -> Any:
    """A reader of record batches with this `schema`, which takes `size` of the `rows` at a time.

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
    """The rows of a group, for `count` in all: whole batches, and enough groups for every worker.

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


class ShuffledRowGroups(IterableDataset):
    """Batches of a Parquet file: its row groups in a random order, each shuffled in itself.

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
    ) -> None:
        self.path, self.batch_size, self.convert = path, batch_size, convert
        self.groups = np.arange(rank, pq.read_metadata(path).num_row_groups, world_size)
        self.epoch = 0

    def __iter__(self) -> Iterator[Any]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        self.epoch += 1  # persistent workers keep their seed
        random = np.random.default_rng([torch.initial_seed() - worker, self.epoch])
        with pq.ParquetFile(self.path, memory_map=True) as file:
            for group in random.permutation(self.groups)[worker::workers].tolist():
                table = file.read_row_group(group, use_threads=False)
                order = random.permutation(len(table))
                for start in range(0, len(table), self.batch_size):
                    yield self.convert(table.take(order[start : start + self.batch_size]))
