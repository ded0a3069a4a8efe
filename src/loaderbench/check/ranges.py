"""This module checks that a random field is finite, and not far outside the reference's range."""

from typing import NamedTuple

import numpy as np

from loaderbench.check.record import TEXT, Record

FAR_OUTSIDE = 3
"""No draw lies this many times the reference's whole range beyond it."""
MOST_VALUES = 8192


class Range(NamedTuple):
    low: float
    high: float
    not_finite: int
    """So many of the `draws` have NaN or an infinite value."""
    draws: int


def _range_of(record: Record, name: str) -> Range:
    low, high, not_finite, count = np.inf, -np.inf, 0, 0
    column = (value for epoch in record.epochs[:3] for value in epoch.column(name)[:MOST_VALUES])
    for value in column:
        array = record.array(value)
        if value and value.dtype != TEXT and array is not None and array.size:
            ends, count = (float(array.real.min()), float(array.real.max())), count + 1
            if np.isfinite(ends).all():
                low, high = min(low, ends[0]), max(high, ends[1])
            else:
                not_finite += 1
    return Range(low, high, not_finite, count)


def fault(reference: Record, contender: Record, name: str, title: str) -> str:
    right, got = _range_of(reference, name), _range_of(contender, name)
    if got.not_finite and not right.not_finite:
        return f'"{name}" has NaN or infinite values in {got.not_finite:,} of {got.draws:,} draws'
    reach = FAR_OUTSIDE * (right.high - right.low)
    if reach > 0 and (got.low < right.low - reach or got.high > right.high + reach):
        return (
            f'"{name}" runs from {got.low:.3g} to {got.high:.3g}, and from {right.low:.3g} to '
            f"{right.high:.3g} in {title}"
        )
    return ""
