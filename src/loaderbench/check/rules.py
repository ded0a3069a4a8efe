"""These rules for counts, order and distance hold for the suite's strategies and users' loaders.

They take plain sequences and arrays. A strategy's are compared with its workload's reference by
`trial/check.py`, and a user's come from the records of two loaders.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from loaderbench.check.significance import SIGNIFICANT

FAR_LESS_MIXED = 0.1
"""Two samples of a batch share their class this much more often, of what chance leaves open."""
LEAST_BATCHES_TO_JUDGE_MIXING = 4

Batches = Iterable[Sequence[Hashable]]


def coverage_fault(missing: Any, repeated: Any, name_of: Callable[[int], str], title: str) -> str:
    """Say which of the reference's samples an epoch lacks or repeats, or return ''.

    `missing` and `repeated` are sequences of the numbers that `name_of` takes.
    """
    sentences = []
    for numbers, what in ((missing, f"of {title} missing"), (repeated, "repeated")):
        if len(numbers):
            examples = ", ".join(dict.fromkeys(map(name_of, numbers[:3])))
            count = "1 sample" if len(numbers) == 1 else f"{len(numbers):,} samples"
            sentences.append(f"it has {count} {what}: {examples}")
    return "; ".join(sentences)


def is_same_order(first: Any, second: Any) -> bool:
    """Tell whether two epochs have the same samples in the same places, as far as both go."""
    return all(a == b for a, b in zip(first, second, strict=False))


def fixed_order_fault(title: str) -> str:
    return f"its order is the same in every epoch, where {title} shuffles"


def _same_class_shares(batches: Batches) -> list[tuple[float, int]]:
    """Return for each batch the share of its pairs that have the same class, and their number."""
    shares = []
    for labels in batches:
        if pairs := math.comb(len(labels), 2):
            shares.append((sum(math.comb(n, 2) for n in Counter(labels).values()) / pairs, pairs))
    return shares


def _mean(shares: list[tuple[float, int]]) -> float:
    return sum(share for share, _ in shares) / len(shares)


def _variance_of_the_mean(shares: list[tuple[float, int]], pooled: float) -> float:
    """Return the variance of the mean share.

    A few batches can agree by luck, so it is at least that of independent pairs, each of which has
    the same class with the `pooled` probability of both loaders.
    """
    mean = _mean(shares)
    seen = sum((share - mean) ** 2 for share, _ in shares)
    by_chance = sum(pooled * (1 - pooled) / pairs for _, pairs in shares)
    return max(seen, by_chance) / len(shares) ** 2


def mixing_fault(reference: Batches, contender: Batches, name: str, title: str) -> str:
    """Say if the labels, called `name`, are far less mixed in the contender's batches."""
    sides = _same_class_shares(reference), _same_class_shares(contender)
    if min(map(len, sides)) < LEAST_BATCHES_TO_JUDGE_MIXING:
        return ""
    usual, found = map(_mean, sides)
    excess, pooled = found - usual, _mean(sides[0] + sides[1])
    variance = sum(_variance_of_the_mean(shares, pooled) for shares in sides)
    is_sure = excess > SIGNIFICANT * math.sqrt(variance)
    if is_sure and excess > FAR_LESS_MIXED * (1 - usual):
        return (
            f'its batches are far less mixed: two samples of one have the same "{name}" '
            f"{found:.0%} of the time, against {usual:.0%} in {title}"
        )
    return ""


def distance(got: np.ndarray, want: np.ndarray) -> np.ndarray:
    """Return how far each value is from the reference's.

    NaN equals NaN, and is infinitely far from any number.
    """
    if np.result_type(got, want).kind not in "fc":
        return np.maximum(got, want) - np.minimum(got, want)
    with np.errstate(invalid="ignore", over="ignore"):
        apart: np.ndarray = np.abs(got - want)
    undefined = np.isnan(apart)
    if undefined.any():
        same = (got == want) | (np.isnan(got) & np.isnan(want))
        apart[undefined] = np.where(same[undefined], 0, np.inf)
    return apart
