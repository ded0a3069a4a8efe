"""The samples are the rows of one table or array, each converted to float32."""

import math
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from loaderbench.common.errors import UserError
from loaderbench.common.files import digest
from loaderbench.common.units import GIB, MIB
from loaderbench.kit import pack
from loaderbench.kit.files.folders import describe_passed_over
from loaderbench.kit.files.inspection import TABLE_OPTIONS, ReadOptions, summarise_notes
from loaderbench.kit.row_files import ROW_SUFFIXES, RowFile, inspect_rows
from loaderbench.stored.schema import WholeData
from loaderbench.workloads import base, cache, scan, userdata
from loaderbench.workloads.base import Manifest, ScriptInputs

SHAPE = (64,)
FILE = "rows.npy"
MOST_FILES = 10**6
MOST_SAMPLE_BYTES = GIB // 2
"""The sample of a user's rows takes at most this many bytes as float32."""
PARSER_BYTES = 60 * MIB
"""pandas and a block of cells add this many bytes to a process that has read a text table."""
ARROW_BYTES = 60 * MIB
"""pyarrow adds this many bytes, beside its buffers, to a process that has read a table."""


def _with_reference(folder: Path) -> Manifest:
    rows = np.load(folder / FILE, mmap_mode="r")
    base.save_reference(folder, (rows[n, ...] for n in range(len(rows))), len(rows), rows.dtype)
    return Manifest([FILE], rows.shape[1:], base.file_bytes(folder, [FILE]))


def generate(folder: Path, _: str, labels: np.ndarray, random: np.random.Generator) -> Manifest:
    np.save(folder / FILE, random.standard_normal((len(labels), *SHAPE), np.float32))
    return _with_reference(folder)


def _sample(table: RowFile, count: int) -> Iterator[np.ndarray]:
    """Yield a seeded sample of `count` rows.

    Every row is parsed, so that a bad cell is named wherever it is.
    """
    chosen = np.sort(np.random.default_rng(cache.SEED).choice(len(table), count, replace=False))
    start = 0
    for block in table.blocks():
        first, last = np.searchsorted(chosen, [start, start + len(block)])
        yield from (block[index - start, ...] for index in chosen[first:last])
        start += len(block)


def _reader_bytes(table: RowFile) -> int:
    if table.arrow:
        return ARROW_BYTES + table.arrow.buffer_bytes
    return PARSER_BYTES if table.dialect else 0


@scan.blaming_the_files()
def prepare(files: scan.Listing, options: ReadOptions, items: int) -> Path:
    """Return the prepared folder for up to `items` rows of a user's file, which is only read."""
    source, found = files.source, files.sample(ROW_SUFFIXES, MOST_FILES)
    if not found.sample:
        raise scan.nothing_usable(source, WORKLOAD.name, ROW_SUFFIXES)
    for path in found.sample:
        if not os.path.isfile(path) or not os.path.getsize(path):
            raise UserError(f"{path}: it is empty, or not a regular file")
    table = inspect_rows(sorted(found.sample), source, options)
    first, *others = table.sources
    name = f"the {1 + len(others):,} files" if others else os.path.relpath(first, found.root)
    row_bytes = 4 * math.prod(table.shape)
    count = min(items, len(table), max(1, MOST_SAMPLE_BYTES // row_bytes))
    notes = [
        f"Your data: a seeded sample of {count:,} of the {len(table):,} rows of {name}, "
        f"each of shape {'×'.join(map(str, table.shape)) or 1}.",
        "The rows are measured from an npy copy of that sample, so the table's figures for memory "
        "and start-up are those of the sample, and leave out the reading of your files.",
        *summarise_notes({name: table.notes}),
        *filter(None, [describe_passed_over(found.passed_over)]),
    ]

    def build(folder: Path) -> Manifest:
        np.save(folder / "labels.npy", np.zeros(count, np.int64))
        pack(folder / FILE, _sample(table, count), count, table.dtype)
        manifest = _with_reference(folder)
        manifest.notes = notes
        manifest.whole_data = WholeData(
            len(table),
            math.prod(table.shape),
            table.dtype.itemsize,
            reader_bytes=_reader_bytes(table),
            reading_bytes=table.unpacked_bytes,
        )
        return manifest

    stamps = scan.stamps(table.sources)
    state = [stamps, notes, asdict(options), WORKLOAD.version, userdata.READING_VERSION]
    folder = cache.folder_for(f"{WORKLOAD.name}-own-{digest(state, 12)}")
    return cache.build_once(folder, 2 * count * row_bytes, build)


SCRIPT = ScriptInputs(
    path_is="one table or array whose rows are the samples, as CSV, Parquet, Arrow, npy or npz",
    libraries_for_files="A CSV file needs pandas, and Parquet or Arrow files pyarrow.",
    imports="import numpy as np\nfrom loaderbench.kit.row_files import find_rows",
    code="# `key` names the array, if an npz file holds several.\n"
    "table = find_rows(path, key=$key$options)\n"
    "labels = np.zeros(len(table), np.int64)  # yours go here",
    options=("key", "whole", *TABLE_OPTIONS),
    sized="labels",
)
WORKLOAD = base.Workload(
    name="rows",
    version=1,
    variants={
        "": base.Variant(
            "One big table",
            base.by_size(16_384, 65_536, 1_000_000),
            base.by_size(256, 256, 256),
            540,
        )
    },
    generate=generate,
    script=SCRIPT,
    order=35,
    suffixes=ROW_SUFFIXES,
    most_files=MOST_FILES,
    prepare=prepare,
)
