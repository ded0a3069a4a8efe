"""This module splits a text file into rows and cells, and parses the numbers that they hold."""

import functools
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from loaderbench.kit.files.errors import BadFile, MissingLibrary
from loaderbench.kit.tables.dialect import Dialect

Row = tuple[int, list[str]]
"""A row is the number of the line on which it starts, and its cells."""
BLOCK, LONGEST_ROW = 2**16, 2**26
GAP, POINT, COMMA, WORD, FRACTION, FORMATTED = 0, 1, 2, 4, 8, 16
NUMBER = POINT | COMMA
"""These flags give the kind of a cell.

POINT and COMMA are the decimal marks under which it is a number.
"""
MARKS = {".": POINT, ",": COMMA}
MISSING = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"}
_SPELLED = dict.fromkeys(MISSING, math.nan) | {"true": 1.0, "false": 0.0}
_PLAIN_SIGNS = str.maketrans("\u2212\u2013\uff0d\uff0e\u2019\xa0\u202f", "---.'  ")
_CURRENCY = re.compile(r"^([-+(]?)\s*[$€£¥₹]\s*|\s*[$€£¥₹](?=\)?$)")
_NEGATIVE = re.compile(r"^\((.*)\)$|^(\d.*)-$")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?=([,.' ]))(\1\d{2,3}){0,3}\1\d{3}(?!\d|\1)")
_UNFORMATTED = re.compile(r"[-+\u2212.,0-9eE]*[.0-9]")
_PLAIN_FRACTION = re.compile(r"-?[0-9]+\.([0-9]{1,2}|[0-9]{4,})(e[-+]?[0-9]+)?")
_COMMENT = re.compile(
    r'sep=.$|\s*#(?!N/A|[A-Z/0]+[!?]|[^\s#]?\S*[,;|\t]"?[-+.]?\d|[^\s#].* [-+.]?\d)([^"]|"[^"]*")*$'
)
"""This pattern matches a comment line.

A row that starts with a spreadsheet's #DIV/0!, or with an id such as #12, is no comment.
"""


def number(cell: str, decimal: str) -> float:
    """Parse `cell` as a number, also as a spreadsheet shows it: 1 200,5, 12% or ($3).

    A word raises ValueError.
    """
    if cell.lower() in _SPELLED:
        return _SPELLED[cell.lower()]
    text = _NEGATIVE.sub(r"-\1\2", _CURRENCY.sub(r"\1", cell.translate(_PLAIN_SIGNS)))
    if (grouped := _GROUPED.match(text)) and grouped[1] != decimal:
        text = grouped[0].replace(grouped[1], "") + text[grouped.end() :]
    if "_" in text or text.endswith(",") or (decimal == "," and "." in text):
        raise ValueError(cell)
    return float(text.removesuffix("%").replace(decimal, ".")) / (100 if text[-1:] == "%" else 1)


@functools.lru_cache(BLOCK)
def kind(cell: str) -> int:
    """Return the flags that say what `cell` holds.

    A cell with both marks and a FRACTION, such as 1.234, has two possible values.
    """
    if _PLAIN_FRACTION.fullmatch(cell):
        return POINT | FRACTION
    found = GAP if _UNFORMATTED.fullmatch(cell) else FORMATTED
    for mark, flag in MARKS.items():
        with suppress(ValueError):
            if math.isnan(number(cell, mark)):
                return GAP
            found |= flag | (FRACTION if mark in cell else 0)
    return found if found & NUMBER else WORD


def is_numeral(cell: str) -> bool:
    """Return whether `cell` is a number with a digit in it.

    That rules out "true" and "inf", which may name a column.
    """
    return bool(kind(cell) & NUMBER and re.search(r"\d", cell))


def read_rows(path: str, encoding: str, delimiter: str | None, skip: int = 0) -> Iterator[Row]:
    """Yield each row with as many cells as it has, and skip blank lines and comments."""
    try:
        import pandas as pd
    except ImportError:
        raise MissingLibrary("tables are read with pandas: pip install pandas") from None

    # pandas takes long for each column, and pads short rows. So it reads one column of all the
    # cells, in which a row begins with its line's number and ends with a line break.
    mark, pieces, at, opened = delimiter or "\t", list[str](), 0, 0
    layout = {"sep": "\x1f", "lineterminator": mark, "header": None, "skipinitialspace": True}
    with open(path, encoding=encoding) as file:
        while (held := sum(map(len, pieces))) < LONGEST_ROW and (
            lines := file.readlines(max(BLOCK, held))
        ):
            for line in lines:
                at, line = at + 1, line.lstrip("\ufeff").rstrip("\n\x1a").replace("\x1f", " ")
                if not delimiter:
                    line = "\t".join(re.findall(r'"(?:[^"\\]|\\.)*"|[^ \t]+', line))
                if at > skip and line.strip(" \t".replace(mark, "")) and not _COMMENT.match(line):
                    pieces.append(f"{at}{mark}{line}{mark}\n{mark}")
                    opened = at if line.count('"') % 2 else opened
            with suppress(pd.errors.ParserError, pd.errors.EmptyDataError):  # as within quotes
                text = io.StringIO("".join(pieces))
                frame = pd.read_csv(
                    text, dtype=object, na_filter=False, skip_blank_lines=False, **layout
                )
                cells, pieces, end = frame[0].tolist(), [], -1
                while (start := end + 1) < len(cells):
                    end = cells.index("\n", start)
                    yield int(cells[start]), list(map(str.strip, cells[start + 1 : end]))
    if pieces:
        raise BadFile(f"line {opened} opens a quote that is never closed")


def fitted(row: Row, width: int) -> list[str]:
    """Return the cells of `row`, less any empty ones beyond `width`."""
    at, cells = row
    if any(cells[width:]) or (len(cells) < width and any(cells)):
        raise BadFile(f"line {at} has {len(cells)} values where other rows have {width}")
    return cells if len(cells) == width else (cells + [""] * width)[:width]


def blocks(path: str, dialect: Dialect) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield the table a block at a time, as its line numbers and the cells of all columns."""
    rows: Iterable[Row] = read_rows(path, dialect.encoding, dialect.delimiter, dialect.skip_rows)
    rows = itertools.takewhile(lambda row: row[0] <= (dialect.last_line or math.inf), rows)
    rows = (row for row in rows if dialect.keeps_empty_rows or any(row[1]))
    while some := list(itertools.islice(rows, 1 + BLOCK // (dialect.width or 1))):
        cells = [fitted(row, dialect.width or len(some[0][1])) for row in some]
        yield [at for at, _ in some], np.array(cells, object)


def values_of(cells: np.ndarray, decimal: str) -> np.ndarray:
    """Return `cells` as floats, in which a word is NaN."""
    if decimal == ".":
        with suppress(ValueError):
            return cells.astype(float)
    known = {cell: number(cell, decimal) for cell in set(cells.flat) if kind(cell) & MARKS[decimal]}
    return np.array([known.get(cell, math.nan) for cell in cells.flat]).reshape(cells.shape)


def value_blocks(path: str, dialect: Dialect) -> Iterator[np.ndarray]:
    """Yield the values of a surveyed file a block at a time, so that it may be of any size."""
    for _, cells in blocks(path, dialect):
        yield values_of(cells[:, dialect.columns] if dialect.columns else cells, dialect.decimal)


def read_table(path: str, dialect: Dialect) -> np.ndarray:
    return np.concatenate(list(value_blocks(path, dialect)))
