"""This module computes ranges and ties, on logarithms, as timing noise is multiplicative."""

import functools
import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

CONFIDENCE = 0.99
NORMAL_BOUND = statistics.NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
ASSUMED_NOISE = 0.25
"""This relative spread between trials is assumed where too few repeats can measure it.
Most tables of a standard run show 6% to 15% on a shared cloud machine, and the noisiest 28%."""
LEAST_NOISE = 0.02
"""A few trials can agree by luck. No spread is taken to be smaller than this."""
LEAST_DEGREES = 4
MEMORY_RESOLUTION = 0.05
"""Peaks closer than the meter's tested accuracy are ties."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def differs_from_one(self) -> bool:
        return self.low > 1 or self.high < 1


def _log_variance(values: Sequence[float]) -> float:
    """Return the sample variance of the values' logarithms.

    `statistics.variance` works in fractions, which is slow over every pair of a table.
    """
    logs = [math.log(value) for value in values]
    mean = statistics.fmean(logs)
    return sum((log - mean) ** 2 for log in logs) / max(1, len(logs) - 1)


@functools.cache
def student_bound(degrees: int) -> float:
    """Return the t within ± which Student's distribution has `CONFIDENCE` of its mass.

    It is computed here so that `tune` needs no SciPy, whose install can replace a user's NumPy.
    """

    def mass_within(angle: float) -> float:  # Abramowitz and Stegun, 26.7.3 and 26.7.4
        odd, cosine = degrees % 2, math.cos(angle)
        term, total = cosine**odd, 0.0
        for power in range(odd, degrees - 1, 2):
            total += term
            term *= cosine**2 * (power + 1) / (power + 2)
        return 2 / math.pi * (angle + math.sin(angle) * total) if odd else math.sin(angle) * total

    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if mass_within(middle) < CONFIDENCE else (low, middle)
    return math.sqrt(degrees) * math.tan(low)


def mean_range(values: Sequence[float]) -> tuple[float, float]:
    """Return Student's interval for the arithmetic mean, which suits negative values too."""
    mean = statistics.fmean(values)
    margin = student_bound(len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))
    return mean - margin, mean + margin


class Noise:
    """This class estimates the spread between repeats, pooled over the cases of one table."""

    def __init__(self, cases: Iterable[Sequence[float]]) -> None:
        repeated = [values for values in cases if len(values) > 1]
        degrees = sum(len(values) - 1 for values in repeated)
        self.measured = degrees >= LEAST_DEGREES
        if self.measured:
            pooled = sum(_log_variance(v) * (len(v) - 1) for v in repeated) / degrees
            self._variance = max(pooled, LEAST_NOISE**2)
            self._quantile = student_bound(degrees)
        else:
            self._variance = ASSUMED_NOISE**2
            self._quantile = NORMAL_BOUND

    def _interval(self, value: float, *sides: Sequence[float]) -> Estimate:
        # A case that is noisier than the pool answers for its own noise.
        variance = sum(max(self._variance, _log_variance(side)) / len(side) for side in sides)
        margin = math.exp(self._quantile * math.sqrt(variance))
        return Estimate(value, value / margin, value * margin)

    def mean(self, values: Sequence[float]) -> Estimate:
        return self._interval(statistics.geometric_mean(values), values)

    def ratio(self, top: Sequence[float], bottom: Sequence[float]) -> Estimate:
        value = statistics.geometric_mean(top) / statistics.geometric_mean(bottom)
        return self._interval(value, top, bottom)


def peaks_differ(first: Sequence[float], second: Sequence[float]) -> bool:
    """Tell whether all peaks of one case exceed all of the other by the meter's resolution."""
    margin = 1 + MEMORY_RESOLUTION
    return min(first) > max(second) * margin or min(second) > max(first) * margin
