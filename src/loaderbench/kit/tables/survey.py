"""This module finds out how one file spells its table, in bounded memory."""

import codecs
import warnings
from collections import deque
from dataclasses import replace

import numpy as np

from loaderbench.kit.files.errors import BadFile, MissingLibrary, option
from loaderbench.kit.files.inspection import Inspected, ReadOptions
from loaderbench.kit.files.precision import Float32Check
from loaderbench.kit.tables import bottom, cells
from loaderbench.kit.tables.columns import Columns
from loaderbench.kit.tables.dialect import Dialect
from loaderbench.kit.tables.top import DELIMITERS, TOP_ROWS, Top, find_top

MOST_MIB = 64


def _encoding(path: str) -> str | None:
    import chardet

    if not hasattr(chardet, "EncodingEra"):
        raise MissingLibrary('name the `encoding`, or run: pip install "chardet>=7"')
    with open(path, "rb") as file:
        raw = file.read(MOST_MIB * 2**20)
    era = chardet.EncodingEra.ALL
    return chardet.detect(raw, encoding_era=era, max_bytes=len(raw) + 1)["encoding"]


def survey(path: str, options: ReadOptions) -> Inspected:
    """Return the shape and dialect of the table in the text file at `path`.

    The result may hold a `question`, which the other files of a folder can settle.
    """
    if not (encoding := options.encoding or _encoding(path)):
        raise BadFile(f"it is not text, or it needs {option(encoding='NAME')}")
    encoding = codecs.lookup(encoding).name.replace("ascii", "utf-8")
    try:
        top = find_top(path, encoding, options)
        skip = top.rows[top.start][0] - 1
        dialect = Dialect(encoding, DELIMITERS[top.name], skip_rows=skip, width=top.width)
        rows = cells.read_rows(path, encoding, dialect.delimiter, skip)
        end = list(deque(rows, TOP_ROWS + (options.skip_footer or 0)))
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, about columns of NaN
            return _survey_body(path, dialect, top, end, options)
    except UnicodeError:
        raise BadFile(f"it is not valid {encoding} text: pass {option(encoding='NAME')}") from None


def _survey_body(
    path: str, dialect: Dialect, top: Top, end: list[cells.Row], options: ReadOptions
) -> Inspected:
    footer = bottom.count_remarks(end, top) if options.skip_footer is None else options.skip_footer
    if footer >= len(end):
        raise BadFile("it has no row of numbers")
    dialect = replace(dialect, last_line=end[-footer - 1][0] if footer else None)
    columns = Columns(path, dialect, top, options.column_names)
    kept, (decimal, question) = columns.kept, columns.decimal(options.decimal)
    dialect = replace(dialect, decimal=decimal, keeps_empty_rows=not columns.has_text)

    totals, is_whole = bottom.Totals(), columns.kinds == {cells.NUMBER}
    check = Float32Check(options.allow_rounding, top.names)
    for lines, block in cells.blocks(path, dialect):
        values = np.full(block.shape, np.nan)
        values[:, kept] = cells.values_of(block[:, kept], decimal)
        if lines[0] == dialect.skip_rows + 1 and options.skip_rows is None:
            question = question or top.question_of_header(values)
        check.take(values)
        is_whole = is_whole and bool(
            (abs(values[:, kept]) % 1e15 // 1 == abs(values[:, kept])).all()
        )
        totals.add(block, values)
    count, is_certain = totals.count_summaries() if options.skip_footer is None else (0, False)
    if is_certain:
        return _survey_body(path, dialect, top, end, replace(options, skip_footer=footer + count))
    check.require(exact=False)
    if count:
        question = question or bottom.question(end, footer + count, "a summary of the rows above")
    columns.require_numbers(decimal, end[-footer - count][0] if count else 0)

    titles = [row for at, row in enumerate(top.rows[: top.start]) if at != top.header]
    rounded = ", ".join(f"{check.column(at)} (such as {one})" for at, one in check.changed.items())
    notes = {
        f"float32 rounds the whole numbers in column {rounded}": rounded,
        f"left out column {', '.join(columns.left_out[:8])}": columns.left_out,
        f"left out {_lines(titles)} above the table": titles and options.skip_rows is None,
        f"left out {_lines(end[-footer:])} below the table": footer,
        "rows of empty cells are read as NaN": columns.empty_rows and not columns.has_text,
    }
    is_formatted = any(kind & cells.FORMATTED for kind in columns.kinds)
    return Inspected(
        (columns.rows - columns.empty_rows * columns.has_text, len(kept)),
        dialect=replace(
            dialect,
            dtype="int64" if is_whole else "float64",
            columns=None if kept == list(range(top.width)) else tuple(kept),
            irregular=bool(footer or columns.empty_rows or is_formatted or kept != sorted(kept)),
        ),
        notes=[note for note, applies in notes.items() if applies],
        names=tuple(top.names[at].casefold() for at in kept if any(top.names)),
        has_fractions=any(kind & cells.FRACTION for kind in columns.kinds),
        question=question,
    )


def _lines(rows: list[cells.Row]) -> str:
    numbers = [str(at) for at, _ in rows[:1] + rows[1:][-1:]]
    return f"{'lines' if len(numbers) > 1 else 'line'} {' to '.join(numbers)}"
