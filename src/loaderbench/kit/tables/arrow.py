"""This module reads the numbers of a Parquet or Arrow table, and names what it leaves out."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loaderbench.kit.codecs.arrow_batches import ArrowFile
from loaderbench.kit.files.errors import BadFile, DataError, listed, option, reading
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.files.precision import Float32Check

BLOCK_ROWS = 4096
PANDAS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
"""These column names mark pandas' index even after `datasets` or Spark drop its metadata."""


def _is_list(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _why_no_numbers(kind: Any) -> str:
    from pyarrow import types

    inner = kind.value_type if _is_list(kind) or types.is_dictionary(kind) else kind
    tests = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null
    if any(test(inner) for test in tests):
        return ""
    return "categories, so save their codes" if types.is_dictionary(kind) else str(kind)


def _flat(column: Any) -> Any:
    """Return a column's values, with lists flattened and categories decoded.

    A category's code would differ from file to file.
    """
    if _is_list(column.type):
        return column.flatten()
    return column.dictionary_decode() if hasattr(column, "dictionary_decode") else column


def _floats(values: Any) -> np.ndarray:
    """Return Arrow `values` as a NumPy array of floats, in which a null is NaN."""
    from pyarrow import types

    values = values if types.is_floating(values.type) else values.cast("float64", safe=False)
    return np.asarray(values.to_numpy(zero_copy_only=False))


@dataclass
class _Column:
    """This class collects what a pass over all files learns of one column."""

    name: str
    check: Float32Check
    widths: set[int] = field(default_factory=set)
    nulls: int = 0

    def take(self, column: Any) -> None:
        from pyarrow import types

        values = _flat(column)
        if _is_list(column.type):
            self.widths.update(column.value_lengths().fill_null(0).unique().to_pylist())
        else:
            self.widths.add(1)
        self.nulls += values.null_count
        if len(self.widths) == 1 and len(values):
            is_integer = types.is_integer(values.type)
            numbers = values.fill_null(0).to_numpy() if is_integer else _floats(values)
            are_whole = types.is_decimal(values.type) and values.type.scale <= 0
            self.check.take(numbers.reshape(len(column), -1), are_whole=are_whole)


@dataclass(frozen=True)
class ArrowTable:
    """This table's rows hold the `columns` side by side.

    A column of lists takes a place for each entry.
    """

    paths: tuple[str, ...]
    columns: tuple[str, ...]
    count: int
    width: int
    notes: tuple[str, ...]
    buffer_bytes: int
    """pyarrow held at most this many bytes while it read the files."""

    def blocks(self) -> Iterator[np.ndarray]:
        for path in self.paths:
            with reading(path):
                for batch in filter(len, ArrowFile(path).batches(self.columns, BLOCK_ROWS)):
                    parts = [_floats(_flat(batch[n])).reshape(len(batch), -1) for n in self.columns]
                    yield np.concatenate(parts, axis=1, dtype=np.float32)


def _chosen(schema: Any, wanted: list[str]) -> tuple[list[str], dict[str, str]]:
    """Return the columns to read, and why each other one is left out if the user has named none."""
    why = {one.name: _why_no_numbers(one.type) for one in schema}
    if not wanted:
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        index = [name for name in why if name in index or PANDAS_INDEX.fullmatch(name)]
        why |= dict.fromkeys(index, "the rows' index")
        return [n for n in why if not why[n]], {n: cause for n, cause in why.items() if cause}
    places = {str(at + 1): name for at, name in enumerate(why)}
    places |= {name.casefold(): name for name in why} | {name: name for name in why}
    names = [places.get(name) or places.get(name.casefold(), name) for name in wanted]
    for name in names:
        if name not in why:
            raise BadFile(f"it has no column {name!r}, only {', '.join(why)}")
        if why[name]:
            raise BadFile(f"column {name!r} holds no numbers ({why[name]})")
    return names, {}


def survey_arrow(paths: Sequence[str], options: ReadOptions) -> ArrowTable:
    """Read every row of the files, and describe them as one table.

    The files' columns are matched by name, and an error names its file.
    """
    columns: dict[str, _Column] = {}
    left_out: dict[str, str] = {}
    count = buffer_bytes = 0
    for number, path in enumerate(paths):
        with reading(path):
            file = ArrowFile(path)
            names, others = _chosen(file.schema, options.column_names)
            left_out |= others
            if not number:
                columns = {n: _Column(n, Float32Check(options.allow_rounding, [n])) for n in names}
            if odd := sorted(set(names) ^ set(columns)):
                raise BadFile(
                    f"it and {os.path.basename(paths[0])} do not both have numbers in column "
                    f"{odd[0]!r}: name those to read with {option(columns='NAME,NAME')}"
                )
            for batch in filter(len, file.batches(names, BLOCK_ROWS)):
                count, buffer_bytes = count + len(batch), max(buffer_bytes, file.held_bytes)
                for name, column in columns.items():
                    column.take(batch[name])
            for column in columns.values():
                if len(column.widths) == 1:
                    column.check.require()
    ragged = [name for name, one in columns.items() if len(one.widths) > 1 or 0 in one.widths]
    left_out |= dict.fromkeys(ragged, "lists that are empty or differ in length")
    kept = [one for name, one in columns.items() if name not in ragged]
    causes = listed([f"{name!r} ({cause})" for name, cause in left_out.items()])
    if not (count and kept) or (ragged and options.column_names):
        raise DataError(f"{paths[0]}: it has no rows of numbers{causes and f' in {causes}'}")
    nulls = listed([f"{one.nulls:,} in {one.name!r}" for one in kept if one.nulls])
    folders = os.path.relpath(os.path.dirname(paths[0]), os.path.commonpath(paths)).split(os.sep)
    partitions = listed([repr(name.partition("=")[0]) for name in folders if "=" in name])
    notes = {
        f"left out column {causes}": causes,
        f"nulls are read as NaN ({nulls})": nulls,
        f"left out the partition {partitions}, which is only in the names of folders": partitions,
    }
    return ArrowTable(
        tuple(paths),
        tuple(one.name for one in kept),
        count,
        sum(max(one.widths) for one in kept),
        tuple(note for note, applies in notes.items() if applies),
        buffer_bytes,
    )
