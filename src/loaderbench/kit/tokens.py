"""This module keeps a corpus as one flat file of token ids, read as windows or whole documents."""

import os
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from loaderbench.kit.codecs.token_files import PIECE, TOKEN_SUFFIXES, corpus_files, read_documents
from loaderbench.kit.conversion import converted
from loaderbench.kit.files.errors import DataError
from loaderbench.kit.files.folders import PathLike, find_files
from loaderbench.kit.files.inspection import ReadOptions

TOKENS, ENDS = "tokens.npy", "ends.npy"
"""These files hold the ids of all documents end to end, and where each document ends."""


def write_corpus(folder: Path, documents: Iterable[np.ndarray]) -> None:
    """Write `documents` end to end into `folder`. The ids are kept in 16 bits if they fit."""
    ends, highest, wide = array("q", [0]), 0, folder / "wide.bin"
    with wide.open("wb") as file:
        for ids in documents:
            for start in range(0, len(ids), PIECE):
                file.write(ids[start : start + PIECE].astype("<i4").data)
            ends.append(ends[-1] + len(ids))
            highest = max(highest, int(ids.max()))
    np.save(folder / ENDS, np.array(ends[1:], np.int64))
    dtype = np.uint16 if highest < 2**16 else np.int32
    tokens = np.lib.format.open_memmap(folder / TOKENS, "w+", dtype, (ends[-1],))
    for start in range(0, len(tokens), PIECE):
        tokens[start : start + PIECE] = np.fromfile(wide, "<i4", PIECE, offset=4 * start)
    tokens.flush()
    wide.unlink()


class TokenRows:
    """Each row is a window of `length` tokens, or with `ragged` a document cut to `length`.

    Windows run across the ends of documents, and leave out the last tokens that do not fill one.
    A row is a view of the mapped file, in its narrow dtype. Workers get the path, and no copy.

    >>> find_tokens("ids.jsonl", "cache", ragged=True, pad=0).batch([0, 1]).tolist()
    [[5, 6, 7], [8, 0, 0]]
    """

    def __init__(self, folder: PathLike, length: int, ragged: bool = False, pad: int = 0) -> None:
        self.folder, self.length, self.ragged, self.pad = Path(folder), length, ragged, pad
        self.sources = [self.folder / TOKENS, self.folder / ENDS]
        self.cut = (length, ragged)
        """A converted copy depends on these values, beside the `sources`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return TokenRows, (self.folder, self.length, self.ragged, self.pad)

    @cached_property
    def tokens(self) -> np.ndarray:
        return np.asarray(np.load(self.folder / TOKENS, mmap_mode="r"))

    @cached_property
    def starts(self) -> np.ndarray:
        """Return the offset at which each document starts, and then the end of the last."""
        return np.concatenate([[0], np.load(self.folder / ENDS)])

    @cached_property
    def windows(self) -> np.ndarray:
        count = len(self.tokens) // self.length
        return self.tokens[: count * self.length].reshape(count, self.length)

    def __len__(self) -> int:
        return len(self.starts) - 1 if self.ragged else len(self.windows)

    def __getitem__(self, number: int) -> np.ndarray:
        if not self.ragged:
            return self.windows[number]
        return self.tokens[self.starts[number] : self.starts[number + 1]][: self.length]

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.__getitem__, range(len(self)))

    def lengths(self) -> np.ndarray:
        if self.ragged:
            return np.diff(self.starts).clip(max=self.length)
        return np.full(len(self), self.length)

    def padded(self, rows: Sequence[Any]) -> np.ndarray:
        """Return a batch of these rows as int64, as wide as the longest."""
        batch = np.empty((len(rows), max(map(len, rows))), np.int64)
        if self.ragged:
            batch.fill(self.pad)
        for out, row in zip(batch, rows, strict=True):
            out[: len(row)] = row
        return batch

    def batch(self, numbers: Sequence[int]) -> np.ndarray:
        """Return a padded batch of the rows with these `numbers`.

        Windows are gathered in one call.
        """
        if not self.ragged:
            return self.windows.take(numbers, axis=0).astype(np.int64)
        tokens, chosen = self.tokens, np.asarray(numbers)
        starts = self.starts[:-1][chosen]
        lengths = np.minimum(self.starts[1:][chosen] - starts, self.length).tolist()
        batch = np.full((len(chosen), max(lengths)), self.pad, np.int64)
        for row, (start, length) in enumerate(zip(starts.tolist(), lengths, strict=True)):
            batch[row, :length] = tokens[start : start + length]
        return batch


def find_tokens(
    path: PathLike,
    cache_dir: PathLike,
    length: int = 2048,
    *,
    ragged: bool = False,
    pad: int = 0,
    key: str | None = None,
    whole: bool = False,
) -> TokenRows:
    """Return `TokenRows` of the documents at `path`, which are flattened once in `cache_dir`.

    `key` names the field or the files with the ids, and `whole` reads all files of all splits.

    >>> find_tokens("ids.jsonl", "cache", length=2).batch([1, 0]).tolist()
    [[7, 8], [5, 6]]
    """
    found = find_files(path, TOKEN_SUFFIXES, whole=True)
    paths = corpus_files(found, path, ReadOptions(key, whole=whole))

    def write(folder: Path) -> None:
        write_corpus(folder, (ids for file in paths for ids in read_documents(file, key)))

    rows = TokenRows(converted(cache_dir, "tokens", paths, write), length, ragged, pad)
    if not len(rows):
        raise DataError(f"{os.fspath(path)}: its {len(rows.tokens):,} tokens do not make one row")
    return rows
