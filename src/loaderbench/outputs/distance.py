"""How far apart the same field of two samples is, and whether that is allowed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from loaderbench.outputs.record import TEXT, Record, Value

ROUNDING = {"float64": 1e-12, "float32": 1e-5, "float16": 2e-3, "bfloat16": 2e-2}
ROUNDING |= {"complex128": 1e-12, "complex64": 1e-5}
"""The share of a value by which another order of the same arithmetic may move it."""
SIGNALS = ("uint8", "int16", "uint16", *ROUNDING)
"""The dtypes that decoders give. In any other, a difference is never put down to rounding."""
NEAR_MEAN, NEAR_MOST = 0.02, 0.15
"""A near miss stays within these shares of the values' range, on average and everywhere."""


@dataclass(frozen=True)
class Gap:
    most: float
    """Infinite for strings, and for values of different shapes."""
    mean: float = 0
    is_near: bool = False


@dataclass
class Ruler:
    reference: Record
    contender: Record
    tolerances: Mapping[str, float]
    used_sketches: bool = False
    """Whether there had been no room to keep a value that was compared."""

    def gap(self, name: str, right: Value | None, got: Value | None) -> Gap | None:
        """None if the two are as good as equal."""
        if right == got:
            return None
        if not right or not got or right.dtype == TEXT or right[:2] != got[:2]:
            return Gap(math.inf)
        expected, found = self.reference.array(right), self.contender.array(got)
        if expected is None or found is None:
            if right.dtype not in ROUNDING and name not in self.tolerances:
                return Gap(math.inf)
            self.used_sketches = True
            expected, found = self.reference.sketch(right), self.contender.sketch(got)
        differs = (expected != found) & ((expected == expected) | (found == found))  # NaN is NaN
        if not differs.any():
            return None
        wide = np.result_type(expected, np.float32 if expected.itemsize < 4 else expected.dtype)
        with np.errstate(all="ignore"):
            a, b = expected[differs].astype(wide), found[differs].astype(wide)
            apart = np.abs(a - b) if wide.kind in "fc" else np.maximum(a, b) - np.minimum(a, b)
            finite = expected[np.isfinite(expected)].real.astype(wide).real
            low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0, 0)
            floor = min(1, max(-low, high))
            rounding = ROUNDING.get(right.dtype, 0) * (np.abs(a) + floor)
            allowed = np.maximum(rounding, self.tolerances.get(name, 0))
            if (apart <= allowed).all() and np.isfinite(apart).all():
                return None
            most, mean = float(apart.max()), float(apart.sum(dtype=np.float64) / expected.size)
        if not math.isfinite(most):
            return Gap(math.inf)
        span = high - low or abs(high)
        small = mean <= NEAR_MEAN * span and most <= NEAR_MOST * span
        return Gap(most, mean, small and right.dtype in SIGNALS)


def rounded_up(number: float) -> str:
    """To two digits, and a little above, as the next run may meet other samples."""
    step = 10 ** (math.floor(math.log10(number)) - 1)
    return f"{math.ceil(number * 1.01 / step) * step:.2g}" if number % 1 else f"{number:.0f}"
