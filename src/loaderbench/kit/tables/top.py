"""This module finds a file's delimiter, its header, and the row where its numbers begin."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from loaderbench.kit.files.errors import Ambiguous, BadFile, option
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.tables.cells import NUMBER, WORD, Row, is_numeral, kind, read_rows

DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": None}
"""Each delimiter here is less often part of a cell than those after it."""
TOP_ROWS, TOP_CHARACTERS = 400, 2**15


def _digits(cells: Iterable[str]) -> int:
    return len(re.findall(r"\d", "".join(cells)))


def _first(rows: Iterator[Row]) -> Iterator[Row]:
    size = 0
    for count, row in enumerate(itertools.islice(rows, TOP_ROWS), 1):
        yield row
        if (size := size + len(",".join(row[1]))) > TOP_CHARACTERS and count > 8:
            return


class Top:
    """This class holds the first rows of a file, as one delimiter splits them."""

    def __init__(self, name: str, rows: list[Row], skip_rows: int | None) -> None:
        self.name, self.rows = name, rows
        below = [row for row in rows if row[0] > (skip_rows or 0)]
        data = [cells for _, cells in below if any(kind(cell) & NUMBER for cell in cells)]
        shares = Counter[int]()
        for cells in data:
            shares[len(cells)] += 100 * sum(map(is_numeral, cells)) // len(cells)
        self.width = max(shares, key=shares.__getitem__, default=0)
        data = [cells for cells in data if len(cells) == self.width]
        self.digits = sum(_digits(filter(is_numeral, cells)) for cells in data)
        """This many digits are read as parts of numbers under this delimiter."""
        kinds = np.array([list(map(kind, cells)) for cells in data], int, ndmin=2)
        lower = kinds[len(data) // 2 :]  # which no title reaches
        words, numbers = (lower == WORD).sum(axis=0), (lower & NUMBER > 0).sum(axis=0)
        self.numeric = np.flatnonzero((kinds & NUMBER).any(axis=0) & (words <= numbers)).tolist()
        self.has_words = words.any()
        self._usually_filled = [at for at in self.numeric if 2 * numbers[at] > numbers.max()]
        self._last_filled = np.flatnonzero(lower.any(axis=0)).max(initial=0)
        self.header: int | None = None
        self._above_first = next((dict(rows).get(at - 1) for at, c in rows if c[0] == "1"), None)
        if skip_rows is None:
            self.start = self._find_start()
        else:
            self.start = len(rows) - len(below)
            self.header = self.start - 1 if self.start else None
        at, names = (0, []) if self.header is None else rows[self.header]
        self.names = self._aligned(names) or [""] * self.width
        self.is_headed = 1 < self.width <= len(names) and any(self.names) and at + 1 in dict(rows)

    def _aligned(self, cells: list[str]) -> list[str]:
        """Return one name from `cells` for each column, or an empty list if they do not fit.

        R writes no name above the names of its rows.
        """
        if len(cells) == self.width - 1 and (self.width > 2 or self.name == "space"):
            firsts = [c[0] for _, c in self.rows if len(c) == self.width and c[-1]]
            if (
                firsts == list(map(str, range(1, max(2, len(firsts)) + 1)))
                and cells is self._above_first
            ):
                return ["", *cells]
        fits = len(cells) > self._last_filled and not any(cells[self.width :])
        return (cells + [""] * self.width)[: self.width] if fits else []

    def _in_numeric(self, cells: list[str]) -> list[str]:
        return [cells[at] if at < len(cells) else "" for at in self.numeric]

    def _names_columns(self, cells: list[str]) -> bool:
        names = self._in_numeric(self._aligned(cells))
        numerals, is_full = list(filter(is_numeral, cells)), len(cells) == self.width
        if is_full and numerals and numerals == list(map(str, range(len(numerals)))):
            return not is_numeral(names[0])  # pandas numbers the columns that have no name
        if any(map(is_numeral, names)):
            return False
        has_letter = any(kind(name) == WORD and re.search(r"[^\W\d]", name) for name in names)
        return has_letter and all(names[1:]) and len(set(names)) >= min(2, len(names))

    def _is_units(self, cells: list[str]) -> bool:
        """Return whether `cells` are a row of units, or a rule of dashes, below the header.

        Failed readings, such as ERR, are neither: they are alike and stand beside a row's own name.
        """
        units, filled = self._in_numeric(cells), list(filter(None, cells))
        names = [cell for at, cell in enumerate(cells) if at not in self.numeric]
        if _digits(names) or any(kind(u) != WORD or re.search(r"(?<![\w^])\d", u) for u in units):
            return False
        is_rule = not "".join(filled).strip("-=:+ ")
        return is_rule or len(set(units)) > 1 or len(filled) == len(units) < len(cells)

    def _find_start(self) -> int:
        rows, numeric = [cells for _, cells in self.rows], self._in_numeric
        filled = self._usually_filled
        fitting = (n for n, cells in enumerate(rows) if len(cells) >= self.width)
        whole = next(
            (n for n in fitting if all(kind(rows[n][at]) & NUMBER for at in filled)), len(rows)
        )
        if not (named := [n for n in range(whole) if self._names_columns(rows[n])]):
            return next((n for n, row in enumerate(self.rows) if not self._is_title(*row)), 0)
        header = named[-1]
        while header - 1 in named and self.rows[header - 1][0] + 1 == self.rows[header][0]:
            header -= 1
        for n, cells in enumerate(rows[:header]):
            most = (
                0 if WORD not in map(kind, cells) else 1 if len(cells) == self.width else len(cells)
            )
            if sum(map(is_numeral, numeric(cells))) > most:
                return n  # data, and so no header follows
        self.header = header
        return header + 1 + len(list(itertools.takewhile(self._is_units, rows[header + 1 : whole])))

    def _is_title(self, at: int, cells: list[str]) -> bool:
        if len(cells) != self.width:
            is_set_off = 0 in self.numeric or at + 1 not in dict(self.rows)
            return not any(map(is_numeral, cells)) or (kind(cells[0]) == WORD and is_set_off)
        is_part = not all(self._in_numeric(cells))
        return is_part and all(kind(cell) == WORD for cell in cells if cell)

    def question_of_header(self, values: np.ndarray) -> str:
        """Return a question for the user if the first row of `values` may be a header, or else "".

        Such a row is unlike the others, as years or wavelengths are.
        """
        if self.header is not None or not all(self._in_numeric(self.rows[self.start][1])[1:]):
            return ""
        values = values[:, np.isfinite(values[0])]
        first, others = values[0], values[1:]
        if not others.size or len(set(first)) < len(first):
            return ""
        spelled, *below = (
            [not cell.lstrip("-").isdecimal() for cell in cells if kind(cell) & NUMBER]
            for _, cells in self.rows[self.start :]
        )
        low, high = np.nanmin(others), np.nanmax(others)
        is_sorted, is_next_sorted = (
            len(row) > 1 and abs(np.sign(np.diff(row)).sum()) == len(row) - 1
            for row in (first, others[0])
        )
        is_scale = len(first) > 7 or (len(first) > 2 and np.allclose(np.diff(first, 2), 0))
        signs = [
            not any(spelled) and np.mean([*itertools.chain(*below)]) > 0.75,
            others.size > 1 and np.maximum(first - high, low - first).min() > high - low,
            is_sorted,
            is_sorted and is_scale and not is_next_sorted,
        ]
        at = self.rows[self.start][0]
        return (sum(map(bool, signs)) > 1) * (
            f"line {at} is unlike the rows below, and may be a header of numbers: pass "
            f"{option(skip_rows=at)} if it is, or {option(skip_rows=at - 1)} if it is data"
        )


def find_top(path: str, encoding: str, options: ReadOptions) -> Top:
    """Return the first rows of the file, split by the delimiter that fits them.

    A header settles the delimiter. Without one, the likeliest must read the most digits.
    """
    skip, tops, failures = max(0, (options.skip_rows or 0) - 1), [], []
    for name in [options.delimiter] if options.delimiter else DELIMITERS:
        try:
            rows = list(_first(read_rows(path, encoding, DELIMITERS[name], skip)))
            tops.append(Top(name, rows, options.skip_rows))
        except BadFile as error:
            failures.append(error)
    most = max((top.digits for top in tops), default=0)
    tops = [top for top in tops if top.numeric and top.start < len(top.rows)]
    tops = [top for top in tops if top.width > 1] + [top for top in tops if top.width == 1][:1]
    if failures and not any(top.width > 1 for top in tops):
        raise failures[0]
    if not tops:
        raise BadFile("it has no row of numbers")
    best = next((top for top in tops if top.digits == most), tops[0])
    headed = [top for top in tops if top.is_headed]
    if headed and (headed[0] is tops[0] or (headed[0] is best and tops[0].name == "comma")):
        return headed[0]
    chosen, best = tops[0], headed[0] if headed else best
    if chosen is best and best.width == 2 and best.name in ("comma", "space"):
        best = tops[-1] if tops[-1].digits == most and tops[-1].width == 1 else best
    if chosen.name == "comma" and not headed and chosen is not best:
        if options.decimal:
            return best if options.decimal == "," else chosen
        if best.width > 1 and not best.has_words:
            return best
    if chosen is not best and (headed or chosen.name == "comma" or not best.has_words):
        is_decimal = chosen.name == "comma" and not headed
        raise Ambiguous(
            f"line {best.rows[-1][0]} can be split in two ways: pass "
            f"{option(delimiter=chosen.name)} for {chosen.width} columns, or "
            f"{option(decimal=',') if is_decimal else option(delimiter=best.name)} for {best.width}"
        )
    return chosen
