"""This module says how far apart one field of two samples is, and whether that is allowed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from loaderbench.check import rules
from loaderbench.check.record import TEXT, Record, Value
from loaderbench.check.summaries import LEAST_LEVELS

ROUNDING = {"float64": 1e-12, "float32": 1e-5, "float16": 2e-3, "bfloat16": 2e-2}
ROUNDING |= {"complex128": 1e-12, "complex64": 1e-5}
"""Another order of the same arithmetic may move a value by this share of its size."""
SIGNALS = ("uint8", "int16", "uint16", *ROUNDING)
"""Decoders give these dtypes. In any other, a difference is never put down to rounding."""
ROUNDED_MEAN, ROUNDED_MOST = 1.25 / 255, 5 / 255
"""A decoder's rounding stays within these shares of a field's range, on average and everywhere."""
LOOKED_AT = 32


@dataclass(frozen=True)
class Gap:
    most: float
    """The largest difference is infinite for strings, and for values of different shapes."""
    mean: float = 0


@dataclass
class Comparer:
    reference: Record
    contender: Record
    tolerances: Mapping[str, float]
    inexact: set[str] = field(default_factory=set)
    """Some values of these fields were admitted by rounding or by a tolerance."""
    _extents: dict[str, tuple[float, float, int]] = field(default_factory=dict)

    def lacks_values(self, right: Value | None, got: Value | None) -> bool:
        """Tell whether two values of one form differ, and either was kept as a hash only."""
        if right == got or not right or not got or right[:2] != got[:2]:
            return False
        return self.reference.array(right) is None or self.contender.array(got) is None

    def gap(self, name: str, right: Value | None, got: Value | None) -> Gap | None:
        """Return the gap between two values, or None if they are as good as equal."""
        if right == got:
            return None
        if not right or not got or right.dtype == TEXT or right[:2] != got[:2]:
            return Gap(math.inf)
        expected, found = self.reference.array(right), self.contender.array(got)
        if expected is None or found is None:
            return Gap(math.inf)
        differs = (expected != found) & ((expected == expected) | (found == found))  # NaN is NaN
        if not differs.any():
            return None
        wide = np.result_type(expected, np.float32 if expected.itemsize < 4 else expected.dtype)
        with np.errstate(all="ignore"):
            a, b = expected[differs].astype(wide), found[differs].astype(wide)
            apart = rules.distance(b, a)
            floor = min(
                1, float(np.abs(expected[np.isfinite(expected)].astype(wide)).max(initial=0))
            )
            rounding = ROUNDING.get(right.dtype, 0) * (np.abs(a) + floor)
            allowed = np.maximum(rounding, self.tolerances.get(name, 0))
            if (apart <= allowed).all() and np.isfinite(apart).all():
                self.inexact.add(name)
                return None
            most, mean = float(apart.max()), float(apart.sum(dtype=np.float64) / expected.size)
        return Gap(most, mean) if math.isfinite(most) else Gap(math.inf)

    def extent(self, name: str) -> tuple[float, float, int]:
        """Return the lowest and the highest value of the reference's field, and its levels."""
        if name not in self._extents:
            arrays = map(self.reference.array, self.reference.first.column(name)[:LOOKED_AT])
            parts = [a.real.reshape(-1)[:: a.size // 16_384 | 1] for a in arrays if a is not None]
            levels = np.unique(np.concatenate([np.zeros(0), *parts]))
            levels = levels[np.isfinite(levels)]
            ends = (float(levels[0]), float(levels[-1])) if len(levels) else (0.0, 0.0)
            self._extents[name] = *ends, len(levels)
        return self._extents[name]

    def could_be_rounding(self, name: str, gap: Gap) -> bool:
        low, high, levels = self.extent(name)
        dtype = self.reference.distinct(name)[0].dtype
        is_signal = dtype in ROUNDING or (dtype in SIGNALS and levels >= LEAST_LEVELS)
        span = high - low or abs(high)
        return is_signal and gap.mean <= ROUNDED_MEAN * span and gap.most <= ROUNDED_MOST * span


def rounded_up(number: float) -> str:
    """Round a tolerance to two digits and a little up, as the next run may meet other samples."""
    step = 10 ** (math.floor(math.log10(number)) - 1)
    return f"{math.ceil(number * 1.01 / step) * step:.2g}" if number % 1 else f"{number:.0f}"
