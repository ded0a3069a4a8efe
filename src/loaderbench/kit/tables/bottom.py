"""This module tells a table's last row from the remarks and the totals below it."""

import itertools
import re
from collections import deque

import numpy as np

from loaderbench.kit.files.errors import Ambiguous, option
from loaderbench.kit.tables.cells import FRACTION, NUMBER, WORD, Row, kind
from loaderbench.kit.tables.top import Top

MOST_SUMMARY_ROWS = 6


def question(rows: list[Row], count: int, what: str) -> str:
    return (
        f"line {rows[-count][0]} may be {what}: pass {option(skip_footer=count)} to end the table "
        f"above it, or {option(skip_footer=0)} to read it as data"
    )


def count_remarks(rows: list[Row], top: Top) -> int:
    """Count the last `rows` that are empty, or hold text that cannot be a row of the table."""
    count = 0
    for (above, before), (at, cells) in reversed(list(itertools.pairwise(rows))):
        filled = [cell for cell in cells if cell]
        next_line = above + 1 + sum(cell.count("\n") for cell in before)
        is_apart = at > next_line or not any(before)
        is_text = all(kind(cell) == WORD for cell in filled)
        is_prose = len(filled) == 1 < top.width and 0 in top.numeric and " " in cells[0]
        if filled and not (is_text and (is_apart or is_prose or len(cells) != top.width)):
            break
        count += 1
    # A spreadsheet pads a table with empty rows. pandas writes one for NaNs, but never a plain 1.
    cells = [cell for _, cells in rows[-count - 20 : -count] for cell in cells if kind(cell)]
    if count and not any(rows[-1][1]) and all(kind(cell) & FRACTION for cell in cells):
        if any(re.search(r"[.,]0$", cell) for cell in cells):
            return 0
        if count == 1:
            raise Ambiguous(question(rows, 1, "padding or a row of NaN"))
    return count


def _chance(
    row: np.ndarray, above: np.ndarray, statistics: list[np.ndarray]
) -> tuple[float, float]:
    """Return the share of a row's values that match the `statistics`, and the odds of that."""
    decimals = [len(np.format_float_positional(v, 9).partition(".")[2]) for v in row]
    rounding = np.array([10.0**-n if n else 0.5 for n in decimals])
    error = np.fmin.reduce(abs(np.array(statistics) - row))
    spread = np.fmax(np.nanmax(above, 0), row) - np.fmin(np.nanmin(above, 0), row)
    odds = np.fmax(2 * rounding / spread, np.mean(abs(above - row) <= rounding, axis=0))
    odds = np.where(error == 0, np.fmin(odds, np.fmax(0.1, np.mean(above == row, axis=0))), odds)
    matches = error <= rounding
    return matches.sum() / max(1, np.isfinite(row).sum()), odds[matches].clip(max=1).prod()


def _labels(cells: np.ndarray, above: np.ndarray) -> list[bool]:
    """Return whether each cell that may be a summary's label stands below dates or numbers."""
    found = []
    for cell, column in zip(cells, above.T, strict=True):
        if not kind(cell) & NUMBER and cell not in column and all(column):
            digits = [bool(re.search(r"\d", one)) for one in (cell, *column)]
            if (kind(cell) or kind(column[-1]) == WORD) and not (digits[0] and any(digits[1:])):
                found.append(bool(cell) and all(digits[1:]))
    return found


class Totals:
    """This class keeps a table's column sums and last rows, to detect rows of totals."""

    def __init__(self) -> None:
        self.sums, self.counts = np.zeros((2, 1))
        self.ends = deque[tuple[np.ndarray, np.ndarray]](maxlen=2)

    def add(self, cells: np.ndarray, values: np.ndarray) -> None:
        self.sums = self.sums + np.nansum(values, axis=0)
        self.counts = self.counts + np.isfinite(values).sum(axis=0)
        self.ends.append((cells, values))

    def count_summaries(self) -> tuple[int, bool]:
        """Return how many last rows may sum up those above them, and whether that is certain."""
        cells, values = map(np.concatenate, zip(*self.ends, strict=True))
        for back in range(min(MOST_SUMMARY_ROWS, len(cells) - 2), 0, -1):
            row, above = values[-back], values[:-back]
            labels = _labels(cells[-back], cells[:-back][-20:])
            if not labels and back > 1:
                continue
            total = self.sums - np.nansum(values[-back:], axis=0)
            usual = [total, total / (self.counts - np.isfinite(values[-back:]).sum(axis=0))]
            share, odds = _chance(row, above, usual)
            if share == 1 and odds < (1e-6 if not labels else 0.4 if back == 1 else 0.02):
                return back, bool(labels) and back == 1 and (odds < 1e-3 or any(labels))
            rarer = [f(above, 0) for f in (np.nanmedian, np.nanmin, np.nanmax, np.nanstd)]
            share, odds = _chance(row, above, [*usual, *rarer, np.nanstd(above, 0, ddof=1)])
            if (labels and share >= 0.5 and odds < 0.01) or (back == 1 and any(labels)):
                return back, False
        return 0, False
