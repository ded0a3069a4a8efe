"""This module notices values that would not survive being stored, or delivered as float32."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loaderbench.kit.files.errors import Ambiguous, option

BLOCK_VALUES, WINDOW_ROWS, MOST_MERGED = 2**18, 4096, 0.05


def unmasked(array: np.ndarray) -> np.ndarray:
    """Return `array` with its masked values as NaN, and never as their fill value."""
    if np.ma.is_masked(array) and array.dtype.kind not in "fc":
        raise ValueError(f"{array.dtype} has no NaN for masked values: use .filled() or floats")
    return np.ma.filled(array, np.nan) if np.ma.is_masked(array) else np.asarray(array)


@dataclass
class Float32Check:
    """This check takes all values of a table or an array, a block at a time, by their last axis.

    Any float64 is rounded a little. The harm is a whole number that changes, a value that becomes
    infinite, or values of a column that become one another.
    """

    allow_rounding: bool = False
    names: Sequence[str] = ()
    """These names label the columns in messages. A single name stands for all of them."""
    noise: float = 1e-6
    """Values may merge if they differ by less than a half and by this share of their range."""
    low: Any = np.nan
    high: Any = np.nan
    changed: dict[int, int] = field(default_factory=dict)
    """For each column of floats that are whole numbers, this holds one that float32 changes."""
    merged: dict[int, tuple[float, float]] = field(default_factory=dict)
    """For each column, this holds two values that merge, which a wider range may yet excuse."""
    _fractional: set[int] = field(default_factory=set)

    def take(self, values: np.ndarray, *, are_whole: bool = False) -> "Float32Check":
        """Check the next rows. `are_whole` says that floats stand for integers."""
        if self.allow_rounding or not values.size or np.can_cast(values.dtype, np.float32):
            return self
        if values.dtype.kind == "c" and values.imag.any():
            raise self._question(0, "float32 would drop its imaginary parts", "save them apart")
        if values.dtype.kind in "iu" and -(2**24) <= values.min() <= values.max() <= 2**24:
            return self
        table = values.real.reshape(-1, values.shape[-1] if values.ndim > 1 else 1)
        rows = max(WINDOW_ROWS, BLOCK_VALUES // table.shape[1])
        with np.errstate(all="ignore"):
            for start in range(0, len(table), rows):
                self._take_block(table[start : start + rows], are_whole or table.dtype.kind in "iu")
        return self

    def require(self, *, exact: bool = True) -> None:
        """Raise `Ambiguous` if float32 would harm the rows so far.

        Unless `exact` is true, floats that are whole numbers may be rounded.
        """
        for at, (low, high) in self.merged.items():
            if high - low > self._negligible()[at]:
                cause = f"{low:.17g} and {high:.17g} are the same number in float32"
                raise self._question(at, cause, "subtract its first value before you save it")
        for at, whole in self.changed.items() if exact else ():
            raise self._question(at, f"float32 would change {whole}", "number them anew")

    def _negligible(self) -> Any:
        return np.fmin(0.5, self.noise * (self.high - self.low))

    def _take_block(self, table: np.ndarray, are_whole: bool) -> None:
        low, high = np.fmin.reduce(table).astype(float), np.fmax.reduce(table).astype(float)
        if np.isinf([low, high]).any() and np.isinf(table).any():
            return self._take_block(np.where(np.isinf(table), np.nan, table), are_whole)
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)
        step = np.spacing(np.fmax(-low, high).astype(np.float32))
        for at in np.flatnonzero(~(step <= self._negligible()) & ~np.isnan(low)).tolist():
            self._take_column(at, np.ascontiguousarray(table[:, at]), are_whole, step[at])

    def _take_column(self, at: int, column: np.ndarray, are_whole: bool, step: float) -> None:
        narrow = column.astype(np.float32)
        if np.isinf(narrow).any():
            cause = f"{column[np.isinf(narrow)][0]} is infinite in float32"
            raise self._question(at, cause, "scale it before you save it")
        changed = column[(narrow.astype(column.dtype) != column) & ~np.isnan(narrow)]
        if not changed.size:
            return
        if are_whole:
            raise self._question(at, f"float32 would change {int(changed[0])}", "number them anew")
        if step > 1 and (changed % 1).any():
            self._fractional.add(at)
            self.changed.pop(at, None)
        elif step > 1 and at not in self._fractional and abs(changed[0]) < 2**53:
            self.changed.setdefault(at, int(changed[0]))
        for start in range(0, len(column), WINDOW_ROWS):
            self._take_window(at, np.unique(column[start : start + WINDOW_ROWS]))

    def _take_window(self, at: int, distinct: np.ndarray) -> None:
        distinct = distinct[~np.isnan(distinct)]
        narrow = distinct.astype(np.float32)
        firsts = np.flatnonzero(np.diff(narrow, prepend=-np.inf))
        counts = np.diff(firsts, append=len(narrow))
        lows, highs = distinct[firsts], distinct[firsts + counts - 1]
        float64_noise = np.minimum(0.5, 1e-30 + 1e-10 * abs(highs))
        is_harmed = highs - lows > np.maximum(float64_noise, self._negligible()[at])
        if (counts[is_harmed] - 1).sum() > MOST_MERGED * len(distinct):
            widest, (low, high) = (highs - lows).argmax(), self.merged.get(at, (0, 0))
            if highs[widest] - lows[widest] > high - low:
                self.merged[at] = lows[widest], highs[widest]

    def column(self, at: int) -> str:
        """Return the column's name or number, as a message gives it."""
        return repr(self.names[at % len(self.names)]) if any(self.names) else str(at + 1)

    def _question(self, at: int, cause: str, remedy: str) -> Ambiguous:
        where = f"in column {self.column(at)}, " if self.names or np.size(self.low) > 1 else ""
        others = f"leave it out with {option(columns='NAME,NAME')}, " if self.names else ""
        return Ambiguous(f"{where}{cause}: {remedy}, {others}or pass {option(allow_rounding=True)}")
