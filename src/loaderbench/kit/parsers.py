"""These parsers read tables of numbers. Each raises ValueError on what it cannot read correctly."""

import csv
import itertools

import numpy as np

from loaderbench.kit.tables.cells import MISSING, read_table
from loaderbench.kit.tables.dialect import Dialect

_DIGIT_MASKS = np.array([0x0F0F0F0F0F0F0F0F >> 8 * n << 8 * n for n in range(8, -1, -1)], np.uint64)
_MERGES = [(10, 8, 0x00FF00FF00FF00FF), (100, 16, 0x0000FFFF0000FFFF), (10_000, 32, 0xFFFFFFFF)]


def parse_loadtxt(path: str, dialect: Dialect) -> np.ndarray:
    """Read `path` with `np.loadtxt`. Its `dialect` must have plain numbers with decimal points.

    >>> table = parse_loadtxt("readings/0.csv", Dialect(skip_rows=1))
    """
    return np.loadtxt(
        path,
        dtype=dialect.dtype,
        delimiter=dialect.delimiter,
        skiprows=dialect.skip_rows,
        usecols=dialect.columns,
        encoding=dialect.encoding,
        ndmin=2,
    )


def parse_tidied(path: str, dialect: Dialect) -> np.ndarray:
    """Read `path` with `np.loadtxt`, after tidying quotes, gaps, decimal commas and thousands."""
    if dialect.irregular or dialect.columns or not dialect.delimiter:
        return read_table(path, dialect)
    with open(path, encoding=dialect.encoding) as file:
        lines = (line.lstrip("\ufeff") for line in itertools.islice(file, dialect.skip_rows, None))
        rows = csv.reader(
            filter(str.strip, lines), delimiter=dialect.delimiter, skipinitialspace=True
        )
        text = "\n".join(
            "\t".join(
                ["nan" if c.lower() in MISSING else c for c in map(str.strip, row[: dialect.width])]
            )
            for row in rows
        )
    text = text.replace("," if dialect.decimal == "." else ".", "").replace(dialect.decimal, ".")
    return np.loadtxt(text.replace("\N{MINUS SIGN}", "-").split("\n"), delimiter="\t", ndmin=2)


def _unsigned_integers(raw: bytes, delimiter: str) -> np.ndarray | None:
    """Parse equal rows of unsigned integers of up to eight digits, or return None for all else."""
    padded = bytes(8) + raw.rstrip(b"\n") + b"\n"
    text = np.frombuffer(padded, np.uint8, offset=8)
    ends = np.flatnonzero((text < ord("0")) | (text > ord("9")))
    lengths, marks = np.diff(ends, prepend=-1) - 1, text[ends].tobytes()
    row = delimiter.encode() * marks.index(b"\n") + b"\n"
    if lengths.min() < 1 or lengths.max() > 8 or marks != row * (len(marks) // len(row)):
        return None
    # The eight bytes before each end, with all that precedes the number masked to zero.
    words = np.ndarray(len(text), "<u8", padded, strides=1)[ends]
    words &= _DIGIT_MASKS[lengths]
    for factor, bits, mask in _MERGES:  # neighbouring digits join into pairs, fours and eights
        words *= np.uint64((factor << bits) + 1)
        words >>= np.uint64(bits)
        words &= np.uint64(mask)
    return words.view(np.int64).reshape(-1, len(row))


def parse_vectorised(path: str, dialect: Dialect) -> np.ndarray:
    """Read as `parse_loadtxt` does, but parse unsigned integers by arithmetic that frees the GIL.

    >>> table = parse_vectorised("readings/0.csv", Dialect(skip_rows=1))
    """
    if dialect.columns:
        return parse_loadtxt(path, dialect)
    with open(path, "rb") as file:
        for _ in range(dialect.skip_rows):
            file.readline()
        raw = file.read()
    if b"\r" in raw:
        raw = raw.replace(b"\r\n", b"\n")
    table = None if b"." in raw else _unsigned_integers(raw, dialect.delimiter or " ")
    return parse_loadtxt(path, dialect) if table is None else table
