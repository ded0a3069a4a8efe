"""This module reads a folder of text files with one table each, by a parser of your choice."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from loaderbench.kit.files.errors import Ambiguous, BadFile, DataError, option, reading
from loaderbench.kit.files.folders import TABLE_SUFFIXES, PathLike, find_files, leave_out
from loaderbench.kit.files.inspection import Inspected, ReadOptions, warn_of
from loaderbench.kit.files.labels import labelled
from loaderbench.kit.files.precision import Float32Check
from loaderbench.kit.parsers import parse_tidied
from loaderbench.kit.tables.dialect import Dialect
from loaderbench.kit.tables.survey import MOST_MIB, survey

Parser = Callable[[str, Dialect], np.ndarray]
SURVEYED_FILES = 16
SLOW_PATH = "Some files are spelled in a way that the fast parser cannot read, so they load slowly."


def heading_and_body(path: str, dialect: Dialect) -> tuple[list[str], str]:
    *heading, body = Path(path).read_text(dialect.encoding).split("\n", dialect.skip_rows)
    return heading, body


def inspect_table(path: str, options: ReadOptions) -> Inspected:
    if os.path.getsize(path) > MOST_MIB * 2**20:
        raise BadFile(f"it is larger than the limit of {MOST_MIB} MiB")
    seen = survey(path, options)
    heading, body = heading_and_body(path, seen.dialect)
    splits = rf"[{seen.dialect.delimiter or ' '}\n]"
    # Fast parsers split quoted text too, and some take # for the start of a comment.
    if re.search("[#\x1a]", body) or (
        seen.dialect.columns and re.search(splits, "".join(body.split('"')[1::2]))
    ):
        seen.dialect = replace(seen.dialect, irregular=True)
    named = [n for n, line in enumerate(heading) if all(x in line.casefold() for x in seen.names)]
    seen.header = heading[named[-1] if seen.names and named else 0 :]
    return seen


def _match_names(path: str, seen: Inspected, usual: tuple[str, ...]) -> None:
    """Reorder a file's columns to match the `usual` names.

    If it has none of those names, its columns go by their places.
    """
    if seen.names == usual or set(usual).isdisjoint(seen.names):
        return
    if any(seen.names.count(name) != 1 or usual.count(name) != 1 for name in usual):
        raise Ambiguous(
            f"{path}: its columns are {', '.join(seen.names)}, where other files have "
            f"{', '.join(usual)}: choose by name or by place, as with {option(columns='1,2')}"
        )
    places = seen.dialect.columns or range(len(seen.names))
    columns = tuple(places[seen.names.index(name)] for name in usual)
    seen.dialect = replace(seen.dialect, columns=columns, irregular=True)
    seen.names, seen.shape = usual, (seen.shape[0], len(usual))


def _form(seen: Inspected) -> object:
    """Return the form of a file: its shape, and how it spells its table.

    A file's question is settled by others of its form that raise none.
    """
    dialect = seen.dialect
    return seen.shape, dialect.delimiter, dialect.decimal, dialect.skip_rows, seen.has_fractions


def reconcile(tables: Mapping[str, Inspected], options: ReadOptions) -> dict[str, str]:
    """Make the files' columns agree, or raise `Ambiguous`.

    Return the files that are no samples, such as labels.csv, each with the reason.
    """

    widths = Counter(seen.shape[1] for seen in tables.values())
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    names = Counter(seen.names for seen in tables.values() if len(seen.names) == width)
    forms, strangers = Counter(_form(seen) for seen in tables.values() if not seen.question), {}
    for path, seen in tables.items():
        count = seen.shape[1]
        if (
            seen.dialect.columns
            and count < width
            and not any(set(seen.names) & set(n) for n in names)
        ):
            strangers[path] = (
                f"only {count} of its columns hold numbers, where most files have {width}"
            )
            continue
        if seen.question and 2 * forms[_form(seen)] < len(tables):
            raise Ambiguous(f"{path}: {seen.question}")
        if names and not options.columns:
            _match_names(path, seen, names.most_common(1)[0][0])
    return strangers


@dataclass(frozen=True)
class TableLayout:
    """A layout from `find_tables` holds the `shape` of a sample, and how the files are spelled.

    >>> paths, labels, layout = find_tables("readings")
    >>> layout.read(paths[0], parse_loadtxt).shape
    (2, 3)
    """

    shape: tuple[int, ...]
    usual: Dialect = field(default_factory=lambda: Dialect(dtype="float64"))
    known: Mapping[str, tuple[Dialect, tuple[int, ...] | None]] = field(default_factory=dict)
    """This maps a path to its dialect, and perhaps its whole shape.

    These files are cut to `shape`, and others must fit it.
    """
    options: ReadOptions = field(default_factory=ReadOptions)
    example: Inspected | None = None
    """Files that were not surveyed are compared with this one, which has the usual dialect."""

    def read(self, path: str, parse: Parser) -> np.ndarray:
        """Read `path` with `parse`, or the slow way if `parse` refuses it or might misread it."""
        dialect, expected = self.known.get(path) or (self.usual, self.shape)
        with reading(path):
            try:
                is_plain = not dialect.irregular and (path in self.known or self._is_usual(path))
                table = parse(path, dialect) if is_plain else None
            except ValueError:
                table = None
            if table is not None and dialect.columns and table.shape[1] != len(dialect.columns):
                table = None  # this parser cannot leave columns out
            if table is None or expected not in (None, table.shape):
                warnings.warn(SLOW_PATH, stacklevel=1)
                table = parse_tidied(path, dialect if path in self.known else self._dialect(path))
            is_exact = table.dtype.kind == "i" and abs(table).max() <= 2**24
            if not (is_exact or path in self.known):
                check = Float32Check(self.options.allow_rounding)
                check.take(table.astype(float, copy=False)).require(exact=False)
        return table[: self.shape[0], : self.shape[1]]

    def _is_usual(self, path: str) -> bool:
        if not self.example:
            return True
        heading, body = heading_and_body(path, self.usual)
        has_header = heading[len(heading) - len(self.example.header) :] == self.example.header
        return has_header and (self.example.has_fractions or "." not in body)

    def _dialect(self, path: str) -> Dialect:
        seen = inspect_table(path, self.options)
        if seen.question and (not self.example or _form(seen) != _form(self.example)):
            raise Ambiguous(seen.question)
        if self.example and not self.options.columns:
            _match_names(path, seen, self.example.names)
        if seen.shape != self.shape:
            raise _other_shape(path, seen.shape, self.shape)
        warn_of({path: seen.notes})
        return seen.dialect


def _other_shape(path: str, shape: tuple[int, ...], usual: tuple[int, ...]) -> Ambiguous:
    return Ambiguous(
        f"{path}: its table has the shape {shape} where others have {usual}: "
        "find_tables(path, survey_all=True) cuts all to the smallest"
    )


def find_tables(
    path: PathLike, *, survey_all: bool = False, **options: Any
) -> tuple[list[str], np.ndarray, TableLayout]:
    """Return the paths, labels and layout of the tables at `path`.

    The `options` are those of `run --data`.

    A few files are surveyed, or all if they have columns of text or with `survey_all`, which also
    lets shapes differ. A surveyed file that holds no table, such as a README, is left out.

    >>> find_tables("readings", columns=["z", "x"])[2].shape
    (2, 2)
    """
    chosen = ReadOptions(**options)
    files = find_files(path, TABLE_SUFFIXES, whole=chosen.whole)
    known: dict[str, Inspected] = {}
    bad = set()

    def look_into(some: Sequence[str]) -> None:
        for file in (file for file in some if file not in known and file not in bad):
            try:
                known[file] = inspect_table(file, chosen)
            except BadFile as error:
                leave_out(file, error)
                bad.add(file)
            except Ambiguous as error:
                raise Ambiguous(f"{file}: {error}") from None

    [(suffix, _)] = Counter(os.path.splitext(file)[1] for file in files).most_common(1)
    look_into(files[:: max(1, len(files) // SURVEYED_FILES)])
    look_into([file for file in files if not file.endswith(suffix)])
    # A parser that picks columns would not notice a file that has more, or has them elsewhere.
    is_picky = any(seen.dialect.columns or seen.dialect.irregular for seen in known.values())
    if survey_all or is_picky or len({seen.shape for seen in known.values()}) != 1:
        look_into(files)
    for file, cause in reconcile(known, chosen).items():
        leave_out(file, cause)
        bad.add(file)
        del known[file]
    warn_of({file: seen.notes for file, seen in known.items()})
    if not known:
        raise DataError(f"{path}: it holds no table of numbers")
    forms = Counter((seen.shape, seen.names, seen.dialect) for seen in known.values())
    [(usual, _)] = forms.most_common(1)
    for file, seen in known.items():
        if seen.shape != usual[0] and not survey_all:
            raise _other_shape(file, seen.shape, usual[0])
        if (seen.shape, seen.names, seen.dialect) == usual:
            example = replace(seen, question="")
    shape = tuple(map(min, zip(*(seen.shape for seen in known.values()), strict=True)))
    if any(seen.shape != shape for seen in known.values()):
        warnings.warn(f"Shapes differ, so each table is cut to {shape}.", stacklevel=2)
    dialects = {file: (seen.dialect, seen.shape) for file, seen in known.items()}
    # Whole numbers in the files that were looked at promise nothing of the others.
    layout = TableLayout(shape, replace(usual[2], dtype="float64"), dialects, chosen, example)
    return *labelled([file for file in files if file not in bad], path, chosen.whole), layout
