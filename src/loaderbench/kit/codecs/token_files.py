"""This module reads tokenised documents from JSON Lines, Parquet, Arrow, npy and bin files."""

import itertools
import json
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from loaderbench.kit.codecs.arrow_batches import ARROW_SUFFIXES, ArrowFile, is_arrow, table_files
from loaderbench.kit.files.errors import Ambiguous, DataError, option, reading
from loaderbench.kit.files.folders import leave_out
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.files.labels import PathLike, require_one_split
from loaderbench.kit.files.lines import read_lines

TOKEN_SUFFIXES = ARROW_SUFFIXES | {".jsonl", ".ndjson", ".npy", ".bin"}
USUAL_KEYS = ("input_ids", "tokens", "token_ids", "ids")
LLMC_MAGICS, LLMC_HEADER_BYTES = (20240520, 20240801), 1024
"""The shards of llm.c and modded-nanogpt begin with a header."""
MOST_TOKEN = 2**31 - 1
PIECE = 2**22


def corpus_files(paths: list[str], root: PathLike, options: ReadOptions) -> list[str]:
    """Return those of the `paths` below `root` that hold the token ids of one split."""
    if not os.path.isdir(root):
        return paths
    paths = table_files(paths, root)
    if options.whole or not paths:
        return paths
    require_one_split(paths, root, are_shards=True)
    # A bare array has no field to say what it holds, so only its name can.
    bare = [path for path in paths if path.lower().endswith((".npy", ".bin"))]
    series = {path: re.sub(r"\d+", "", os.path.relpath(path, root)[:-4]) for path in bare}
    for key in [options.key] if options.key else USUAL_KEYS:
        if named := {
            p for p in bare if re.search(rf"(?<![a-z]){re.escape(key)}(?![a-z])", series[p])
        }:
            series = {path: series[path] for path in sorted(named)}
            break
    if len(examples := {name: path for path, name in series.items()}) > 1:
        first, second, *_ = (os.path.relpath(path, root) for path in examples.values())
        raise Ambiguous(
            f"{root}: {first} and {second} may not both hold token ids: name one file, pass a "
            f"word of the right names as {option(key='WORD')}, or pass {option(whole=True)}"
        )
    if others := sorted(set(bare) - set(series)):
        leave_out(f"{len(others):,} files such as {others[0]}", "they are not named as the ids are")
    return [path for path in paths if path in series or not path.lower().endswith((".npy", ".bin"))]


def _column(names: list[str], key: str | None) -> str:
    for name in [key] if key else USUAL_KEYS:
        if name in names:
            return name
    raise DataError(
        f"it has no field {key or ' or '.join(USUAL_KEYS)}, only {', '.join(names)}. "
        f"Tokenise it first, or pass {option(key='NAME')}"
    )


def _json_lines(path: str, key: str | None) -> Iterator[Any]:
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except ValueError as error:
                raise DataError(f"line {number} is not JSON ({error})") from None
            yield record[_column(list(record), key)] if isinstance(record, dict) else record


def _table(path: str, key: str | None) -> Iterator[Any]:
    file = ArrowFile(path)
    name = _column(file.schema.names, key)
    for batch in file.batches([name], 1024):
        for cell in batch[name]:
            is_list = cell.is_valid and hasattr(cell, "values")
            yield cell.values.to_numpy(zero_copy_only=False) if is_list else cell.as_py()


def holds_documents(path: str) -> bool:
    """Return whether a Parquet or Arrow file has a column of lists of whole numbers."""
    import pyarrow as pa

    with reading(path):
        kinds = ArrowFile(path).schema.types
    lists = (kind for kind in kinds if pa.types.is_list(kind) or pa.types.is_large_list(kind))
    return any(pa.types.is_integer(kind.value_type) for kind in lists)


def _raw(path: str) -> np.ndarray:
    """Memory-map the token ids of a .bin file, and guess their width.

    The ids are 32 bits wide if every second 16 bits are nearly zero and the others are not.
    """
    raw: np.ndarray = np.memmap(path, np.uint8, "r")
    if int.from_bytes(raw[:4].tobytes(), "little") in LLMC_MAGICS:
        raw = raw[LLMC_HEADER_BYTES:]
    if len(raw) % 2:
        raise DataError("its size is odd, so it does not hold 16-bit or 32-bit token ids")
    halves = raw[:PIECE].view("<u2")
    low, high = halves[::2].max(initial=0), halves[1::2].max(initial=0)
    if len(raw) % 4 == 0 and high < 16 and int(low) > 16 * int(high):
        return raw.view("<u4" if len(raw) % 8 or halves[2::4].any() else "<u8")
    return raw.view("<u2")


def _as_ids(document: Any, number: int) -> np.ndarray:
    try:
        ids = np.asarray([] if document is None else document)
    except ValueError:
        ids = np.asarray(None)
    is_whole = ids.dtype.kind in "iu" or (ids.dtype.kind == "f" and (ids == ids.round()).all())
    if ids.ndim != 1 or not is_whole:
        raise DataError(f"document {number} is not a list of token ids")
    if ids.size and not 0 <= ids.min() <= ids.max() <= MOST_TOKEN:
        raise DataError(f"document {number} has a token id outside 0 to {MOST_TOKEN:,}")
    return ids


def read_documents(path: str, key: str | None = None) -> Iterator[np.ndarray]:
    """Yield each document that has any tokens.

    A flat array is one, and so is each row of a matrix.
    """
    with reading(path):
        documents: Any
        if is_arrow(path):
            documents = _table(path, key)
        elif path.lower().endswith(".npy"):
            documents = np.atleast_2d(np.load(path, mmap_mode="r"))
        elif path.lower().endswith(".bin"):
            documents = [_raw(path)]
        else:
            documents = _json_lines(path, key)
        yield from filter(len, map(_as_ids, documents, itertools.count(1)))
