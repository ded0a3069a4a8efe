"""Each sample is a CSV file of integers, parsed to float32."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from loaderbench.contract import Dialect
from loaderbench.contract.data import IRREGULAR
from loaderbench.kit.files.folders import TABLE_SUFFIXES
from loaderbench.kit.files.inspection import TABLE_OPTIONS, Inspected, ReadOptions
from loaderbench.kit.tables import folder as tables
from loaderbench.kit.tables.cells import MISSING, blocks, read_table
from loaderbench.workloads import base
from loaderbench.workloads.base import Manifest, ScriptInputs

SHAPES = {"small": (1, 1000), "large": (200, 200)}


def generate(
    folder: Path, variant: str, labels: np.ndarray, random: np.random.Generator
) -> Manifest:
    paths = list(base.numbered(folder, labels, ".csv"))

    def written() -> Iterator[np.ndarray]:
        for path in paths:
            table = (10 ** random.uniform(0, 4, SHAPES[variant])).astype(np.int16)  # 1 to 4 digits
            lines = (",".join(map(str, row)) + "\n" for row in table.tolist())
            (folder / path).write_bytes("".join(lines).encode())
            yield table

    base.save_reference(folder, written(), len(paths), np.int16)
    payload = base.file_bytes(folder, paths)
    return Manifest(paths, SHAPES[variant], payload, dialects=[Dialect()] * len(paths))


def traits_of(path: str, dialect: Dialect) -> set[str]:
    body = tables.heading_and_body(path, dialect)[1]
    parts = (part[:, dialect.columns or slice(None)] for _, part in blocks(path, dialect))
    cells = {cell.lower() for part in parts for cell in set(part.flat)}
    traits = {
        "decimal commas": dialect.decimal == ",",
        "thousands separators": dialect.decimal == "." and "," in "".join(cells),
        "empty cells": cells & (MISSING - {"nan"}),
        "typographic characters": not "".join(cells).isascii(),
        "quoted cells": '"' in body,
        "blank rows": re.search(r"^\s*\n", body, re.MULTILINE),
        "padded cells": dialect.delimiter is None or " " in body,
        "columns to leave out": dialect.columns,
        "encodings other than plain UTF-8": dialect.encoding != "utf-8",
        "old Mac line ends": re.search(rb"\r(?!\0*\n)", Path(path).read_bytes()),
        IRREGULAR: dialect.irregular,
    }
    return {trait for trait, present in traits.items() if present}


def reconcile(files: dict[str, Inspected], options: ReadOptions) -> dict[str, str]:
    strangers = tables.reconcile(files, options)
    for path, seen in files.items():
        seen.traits = traits_of(path, seen.dialect)
    return strangers


def reference(path: str, seen: Inspected, shape: tuple[int, ...], _: ReadOptions) -> np.ndarray:
    return read_table(path, seen.dialect)[: shape[0], : shape[1]]


SCRIPT = ScriptInputs(
    path_is="a folder of text files, with one table of numbers in each",
    libraries_for_files="Tables need pandas.",
    imports="from loaderbench.kit import find_tables",
    code="paths, labels, layout = find_tables(path$options)",
    options=(*TABLE_OPTIONS, "whole"),
    for_differing_shapes="survey_all",
)
WORKLOAD = base.Workload(
    name="text",
    version=2,
    variants={
        "small": base.Variant(
            "CSV files of one row",
            base.by_size(512, 2048, 100_000),
            base.by_size(32, 64, 64),
            11_000,
        ),
        "large": base.Variant(
            "CSV files of 200 rows",
            base.by_size(256, 512, 10_000),
            base.by_size(32, 64, 64),
            390_000,
        ),
    },
    generate=generate,
    script=SCRIPT,
    baseline="loadtxt",
    keeps_size=True,
    order=30,
    kind=base.Kind("table", TABLE_SUFFIXES, rank=6, handed_to=base.rows_if_alone),
    reader=base.Reader(
        TABLE_SUFFIXES,
        tables.inspect_table,
        reference,
        np.float32,
        base.Tolerance(relative=1e-6),
        correction="it tidies quotes, gaps and decimal commas away before np.loadtxt",
        reconcile=reconcile,
    ),
)
