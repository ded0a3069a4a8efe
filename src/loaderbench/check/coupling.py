"""This module tells whether two loaders made the same random draws, so that values must be equal.

Equal RNG states after each sample are not enough, as two steps that swap places draw as often.
The values have to be far closer to each other than two draws of the reference are, too.
"""

import math

import numpy as np

from loaderbench.check import pairing
from loaderbench.check.profile import Keys, Profile, by_place
from loaderbench.check.record import Record

CLOSE = 0.2
"""Values are close if their gap is below this share of the gap between two draws."""
MOST = 0.75
LOOKED_AT, LEAST_PAIRS = 256, 16


def have_same_rng_states(reference: Record, contender: Record) -> bool:
    """Tell whether each sample or batch advanced the generators as far, from the same seed."""
    right, got = reference.rng_marks, contender.rng_marks
    common = right.keys() & got.keys()
    if not common:
        return not any(right.values()) and not any(got.values())
    return all(right[key] == got[key] for key in common)


def _mean_gap(first: np.ndarray, second: np.ndarray) -> float:
    if first.shape != second.shape:
        return math.inf
    with np.errstate(all="ignore"):
        step = first.size // 4096 | 1
        apart = np.abs(first.real.ravel()[::step].astype(float) - second.real.ravel()[::step])
        return float(np.nan_to_num(apart).mean()) if apart.size else 0


def is_coupled(right: Profile, got: Profile, keys: Keys, name: str) -> bool:
    """Tell whether a field follows the same draws in the first epochs of both loaders."""
    # Where seeding a sample leaves some draws open, only those can differ between the loaders.
    others = right.natural if right.is_repeatable(name) else right.record.having("repeat")
    others = others + right.record.having("redraw") * right.is_repeatable(name)
    own_keys = right.keys or by_place
    again, own = pairing.samples_by_key(own_keys, others), own_keys(right.first)
    close = []
    pairs = list(pairing.by_keys(keys, right.first, got.first).items())
    for place, partner in pairs[:: len(pairs) // LOOKED_AT + 1]:
        value = right.first.samples[partner].get(name)
        other = again.get(own[partner], {}).get(name)
        expected, redrawn = right.record.array(value), right.record.array(other)
        found = got.record.array(got.first.samples[place].get(name))
        if value != other and expected is not None and redrawn is not None and found is not None:
            close.append(_mean_gap(expected, found) < CLOSE * _mean_gap(expected, redrawn))
    if len(close) < LEAST_PAIRS:
        return False
    # Draws for a whole batch come from one stream, which may run in step only for a while.
    last = close[-max(4, len(close) // 10) :]
    is_mostly_close = sum(close) >= MOST * len(close) + math.sqrt(len(close)) / 2
    return is_mostly_close and 2 * sum(last) > len(last)
