"""This module reads one table or array whose rows are the samples."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from loaderbench.kit.codecs.array_files import declared, field_notes, storage_dtype, stored_as
from loaderbench.kit.codecs.arrow_batches import ARROW_SUFFIXES, is_arrow, table_files
from loaderbench.kit.codecs.npy import fields_as_axis, read_array, write_header
from loaderbench.kit.conversion import converted
from loaderbench.kit.files.errors import Ambiguous, BadFile, DataError, reading
from loaderbench.kit.files.folders import ARRAY_SUFFIXES, TABLE_SUFFIXES, PathLike, find_files
from loaderbench.kit.files.inspection import ReadOptions, warn_of
from loaderbench.kit.files.labels import require_one_split
from loaderbench.kit.files.precision import Float32Check
from loaderbench.kit.tables.arrow import ArrowTable, survey_arrow
from loaderbench.kit.tables.cells import value_blocks
from loaderbench.kit.tables.dialect import Dialect
from loaderbench.kit.tables.survey import survey

BLOCK_VALUES = 2**18
ROW_SUFFIXES = ARRAY_SUFFIXES | TABLE_SUFFIXES | ARROW_SUFFIXES


@dataclass(frozen=True)
class RowFile:
    """This class reads the table that `find_rows` found.

    `len` is the number of rows, and `shape` is that of one row.

    >>> np.load(find_rows("readings/0.csv").as_npy("cache"), mmap_mode="r").shape
    (2, 3)
    """

    path: str
    count: int
    shape: tuple[int, ...]
    dtype: np.dtype
    """This is the narrowest dtype that loses nothing on the way to float32."""
    key: str | None = None
    dialect: Dialect | None = None
    """Only a text file has a dialect."""
    notes: list[str] = field(default_factory=list)
    unpacked_bytes: int = 0
    """An npz member takes this many bytes of RAM while its rows are read."""
    arrow: ArrowTable | None = None
    """This describes a table in Parquet or Arrow files, which may be several."""

    def __len__(self) -> int:
        return self.count

    @property
    def sources(self) -> list[str]:
        return list(self.arrow.paths) if self.arrow else [self.path]

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield all rows in order, a few at a time. Only an npz member is ever held whole."""
        if self.arrow:
            yield from self.arrow.blocks()
            return
        step = max(1, BLOCK_VALUES // math.prod(self.shape))
        with reading(self.path):
            if self.dialect:
                yield from (x.astype(self.dtype) for x in value_blocks(self.path, self.dialect))
                return
            zipped = stored_as(self.path, self.key)[2]
            whole = read_array(self.path, self.key) if zipped else np.load(self.path, "r")
            for start in range(0, self.count, step):
                yield np.array(fields_as_axis(whole[start : start + step]).real, self.dtype)

    def read(self, dtype: Any = None) -> np.ndarray:
        """Return all rows in RAM, as `dtype` if one is given."""
        rows, filled = np.empty((self.count, *self.shape), dtype or self.dtype), 0
        for block in self.blocks():
            rows[filled : filled + len(block)] = block
            filled += len(block)
        if filled != self.count:
            raise DataError(f"{self.path}: it changed while it was being read")
        return rows

    def as_npy(self, cache_dir: PathLike) -> str:
        """Return a path for `np.load(..., mmap_mode="r")`: this file if it will do, or a copy."""
        if not (self.dialect or self.arrow):
            _, dtype, zipped = stored_as(self.path, self.key)
            if not zipped and dtype.kind in "biuf":
                return self.path

        def write(folder: Path) -> None:
            with open(folder / "rows.npy", "wb") as file:
                write_header(file, (self.count, *self.shape), self.dtype)
                file.writelines(block.tobytes() for block in self.blocks())

        return str(converted(cache_dir, "rows", self.sources, write) / "rows.npy")


def _array_rows(path: str, options: ReadOptions) -> RowFile:
    stored_shape, stored_dtype, zipped = stored_as(path, key := options.key)
    if not stored_shape:
        raise BadFile("it holds a single value, and no rows")
    try:
        stored = read_array(path, key) if zipped else np.load(path, mmap_mode="r")
    except ValueError:
        raise BadFile("it is truncated") from None
    (count, *shape), dtype, _ = declared(path, key)
    check, step = Float32Check(options.allow_rounding), 1 + BLOCK_VALUES // stored[0].size
    for start in range(0, count, step):
        check.take(fields_as_axis(stored[start : start + step]))
    check.require()
    notes = field_notes(stored_dtype)
    unpacked = stored.nbytes if zipped else 0
    return RowFile(path, count, tuple(shape), storage_dtype([dtype]), key, None, notes, unpacked)


def _arrow_rows(files: list[str], root: PathLike, options: ReadOptions) -> RowFile:
    if len(files) > 1 and not options.whole:
        require_one_split(files, root, are_shards=True)
    table = survey_arrow(files, options)
    path, float32 = os.path.commonpath(files), np.dtype(np.float32)
    return RowFile(path, table.count, (table.width,), float32, notes=list(table.notes), arrow=table)


def inspect_rows(files: list[str], root: PathLike, options: ReadOptions) -> RowFile:
    """Return the one table that the `files` below `root` hold. An error names the file."""
    files = table_files(files, root)
    if all(map(is_arrow, files)):
        return _arrow_rows(files, root, options)
    path, *others = files
    if others:
        raise DataError(f"{root}: it holds {len(files):,} tables or arrays, so name one")
    with reading(path):
        if path.lower().endswith(tuple(ARRAY_SUFFIXES)):
            return _array_rows(path, options)
        if (seen := survey(path, options)).question:
            raise Ambiguous(seen.question)
    float32 = np.dtype(np.float32)
    return RowFile(path, seen.shape[0], seen.shape[1:], float32, None, seen.dialect, seen.notes)


def find_rows(path: PathLike, key: str | None = None, **options: Any) -> RowFile:
    """Find the one CSV, npy or npz file at `path`, or the Parquet or Arrow files of one table.

    `key` and the `options` are those of `run --data`.

    >>> find_rows("readings/0.csv", columns="x,z").read().tolist()
    [[1.0, 3.0], [4.0, 6.0]]
    """
    files = find_files(path, ROW_SUFFIXES, whole=True)
    table = inspect_rows(files, path, ReadOptions(key, **options))
    warn_of({table.path: table.notes})
    return table
