"""This module tells a leak from a warm-up, a plateau or a sawtooth."""

import itertools
from collections.abc import Sequence

Series = Sequence[tuple[float, float]]
"""A series is a sequence of pairs of a time in seconds and a value."""

MIB = 2**20
LEAST_SPAN_S = 4
TRACED_AFTER_S = 2.5
"""A climb of this length is enough to start a trace."""
LEAST_LEAK = 32 * MIB


def until_release(series: Series) -> Series:
    """Cut off the end of a series if most of its rise was freed there, as when a script ends."""
    if not series:
        return series
    top = max(range(len(series)), key=lambda at: (series[at][1], -at))
    rise, fall = series[top][1] - series[0][1], series[top][1] - series[-1][1]
    is_late = series[top][0] - series[0][0] >= 0.7 * (series[-1][0] - series[0][0])
    return series[: top + 1] if is_late and fall > rise / 2 else series


def steady_rate(series: Series, least_total: float, least_span: float = LEAST_SPAN_S) -> float:
    """Return the recent rise per second if the series still climbs at its end, or else 0.

    The floor of each quarter must clear that of the one before, and the climb must not be dying
    away. Floors ignore batches in flight, and whatever is freed at the end of an epoch.
    """
    if len(series) < 4 or series[-1][0] - series[0][0] < least_span:
        return 0
    bounds = [len(series) * n // 4 for n in range(5)]
    floors = [min(series[a:b], key=lambda p: p[1]) for a, b in itertools.pairwise(bounds)]
    rates = [(b[1] - a[1]) / max(b[0] - a[0], 1e-9) for a, b in itertools.pairwise(floors)]
    last = series[min(bounds[3], len(series) - 2) :]
    tail_rate = (last[-1][1] - last[0][1]) / max(last[-1][0] - last[0][0], 1e-9)
    if min(rates) <= 0 or min(rates[2], tail_rate) < 0.4 * max(
        rates[1], min(rates[0], 2 * rates[1])
    ):
        return 0
    # The first quarter's rise does not count, or a warm-up would make any later creep a leak.
    later_rise = series[-1][1] - floors[1][1]
    rate = (rates[1] + rates[2]) / 2
    is_more_than_a_spike = rate * (series[-1][0] - series[0][0]) >= least_total / 4
    return rate if later_rise >= 0.75 * least_total and is_more_than_a_spike else 0
