"""This module reads Parquet and Arrow files a batch of rows at a time."""

import glob
import importlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from loaderbench.kit.files.errors import DataError, MissingLibrary, reading
from loaderbench.kit.files.folders import PathLike, leave_out

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
ARROW_SUFFIXES = frozenset({*PARQUET_SUFFIXES, ".arrow", ".feather"})
BUFFER_BYTES = 2**16
"""Each column gets a read buffer of this size. Without one, a whole row group is read at once."""
LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "metadata/[v0-9]*.metadata.json": "an Iceberg table",
    "_spark_metadata": "the output of a Spark stream",
}
"""A table with one of these logs keeps files that are no longer, or not yet, a part of it."""


def _pyarrow(module: str = "pyarrow") -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise MissingLibrary("Parquet and Arrow files need pyarrow: pip install pyarrow") from None


def _is_parquet(path: str) -> bool:
    """Return whether `path` is a Parquet file. Hive and Trino give theirs no extension."""
    if os.path.splitext(path)[1]:
        return path.lower().endswith(PARQUET_SUFFIXES)
    with reading(path), open(path, "rb") as file:
        return file.read(4) == b"PAR1"


def is_arrow(path: str) -> bool:
    return path.lower().endswith(tuple(ARROW_SUFFIXES)) or _is_parquet(path)


def table_files(paths: list[str], root: PathLike) -> list[str]:
    """Return the files of the table at `root`, as `pyarrow.dataset` finds them.

    `paths` are those with a known extension. They stay as they are if none is Parquet or Arrow.
    """
    root = os.path.abspath(root)
    if not os.path.isdir(root) or not any(map(is_arrow, paths)):
        return paths
    for folder in sorted({folder for path in paths for folder in Path(path).parents}):
        for log, kind in LOGS.items():
            if glob.glob(os.path.join(glob.escape(str(folder)), log)):
                raise DataError(
                    f"{folder}: it is {kind}, whose log decides which files and rows count. Read "
                    "it with its own library, and save it as plain Parquet in another folder"
                )
    with reading(root):
        found = _pyarrow("pyarrow.dataset").dataset(root, _pyarrow().schema([]), "parquet").files
    listed = set(map(os.path.normpath, found))
    if hidden := sorted(set(paths) - listed):
        cause = "pyarrow passes over names that start with _"
        leave_out(f"{len(hidden):,} files such as {hidden[0]}", cause)
    bare = {path for path in listed if not os.path.splitext(path)[1] and os.path.isfile(path)}
    files = listed.intersection(paths).union(filter(_is_parquet, bare))
    if not (kept := sorted(file for file in files if not _is_leftover(file))):
        raise DataError(f"{root}: it holds only hidden or temporary files, such as {paths[0]}")
    return kept


def _is_leftover(path: str) -> bool:
    """Return whether `path` is a cache file of `datasets`, and no part of the saved data.

    `datasets` keeps the result of each `map` beside the data, and lists the files it saved.
    """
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
    """This class reads a Parquet file, or an Arrow file in the file or the stream format."""

    def __init__(self, path: str) -> None:
        pa, pq = _pyarrow(), _pyarrow("pyarrow.parquet")
        self._allocated, self._before = pa.total_allocated_bytes, pa.total_allocated_bytes()
        self._parquet: Any = None
        self._batches: Iterable[Any] = ()
        if _is_parquet(path):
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
        """Return the bytes that reading holds now.

        For Parquet, that is a dictionary and a page for each column.
        """
        return int(self._allocated() - self._before)

    def batches(self, columns: Sequence[str], rows: int) -> Iterator[Any]:
        """Yield the file in batches of at most `rows` rows, with at least these `columns`."""
        if self._parquet:
            yield from self._parquet.iter_batches(rows, columns=list(columns), use_threads=False)
        for batch in self._batches:
            yield from (batch.slice(start, rows) for start in range(0, len(batch), rows))
