"""Reading Parquet and Arrow files a batch of rows at a time."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from loaderbench.kit.files.errors import MissingLibrary, reading

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
ARROW_SUFFIXES = frozenset({*PARQUET_SUFFIXES, ".arrow", ".feather"})
BUFFER_BYTES = 2**16
"""For each column. Without a buffer, a whole row group is read at once."""


def is_arrow(path: str) -> bool:
    return path.lower().endswith(tuple(ARROW_SUFFIXES))


def is_leftover(path: str) -> bool:
    """`datasets` keeps the result of each `map` beside the data, and lists the files it saved."""
    state, name = Path(path).with_name("state.json"), os.path.basename(path)
    if not Path(path).with_name("dataset_info.json").exists():
        return False
    if not state.exists():
        return name.startswith(("cache-", "tmp"))
    with reading(state):
        return name not in (
            one["filename"] for one in json.loads(state.read_bytes())["_data_files"]
        )


class ArrowFile:
    """A Parquet file, or an Arrow file in either of its forms."""

    def __init__(self, path: str) -> None:
        try:
            import pyarrow as pa
            import pyarrow.parquet as pq
        except ImportError:
            raise MissingLibrary(
                "Parquet and Arrow files need pyarrow: pip install pyarrow"
            ) from None
        self._allocated, self._before = pa.total_allocated_bytes, pa.total_allocated_bytes()
        self._parquet: Any = None
        self._batches: Iterable[Any] = ()
        if path.lower().endswith(PARQUET_SUFFIXES):
            self._parquet = pq.ParquetFile(path, buffer_size=BUFFER_BYTES, pre_buffer=False)
            self.schema = self._parquet.schema_arrow
        elif (mapped := pa.memory_map(path)).read_at(6, 0) == b"ARROW1":
            file = pa.ipc.open_file(mapped)
            self.schema = file.schema
            self._batches = map(file.get_batch, range(file.num_record_batches))
        else:
            stream = pa.ipc.open_stream(mapped)
            self.schema, self._batches = stream.schema, stream

    @property
    def held_bytes(self) -> int:
        """What reading holds just now, which for Parquet is a dictionary and a page a column."""
        return int(self._allocated() - self._before)

    def batches(self, columns: Sequence[str], rows: int) -> Iterator[Any]:
        """One pass over the file, with at least these columns and at most so many rows at once."""
        if self._parquet:
            yield from self._parquet.iter_batches(rows, columns=list(columns), use_threads=False)
        for batch in self._batches:
            yield from (batch.slice(start, rows) for start in range(0, len(batch), rows))
