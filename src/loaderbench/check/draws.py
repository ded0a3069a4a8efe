"""Draws are the samples of one loader's unseeded epochs, as a matrix of their summaries."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loaderbench.check.profile import Keys, Profile
from loaderbench.check.record import Record, Sample
from loaderbench.check.summaries import Summariser, Summary

MOST_DRAWS, LEAST_AFFORDED = 4096, 1024
MOST_VALUES = 200_000_000
"""Large samples get fewer draws, so that a side has about this many values to summarise."""
MOST_OF_ONE_SAMPLE = 96
LEAST_WHOLE_EPOCHS = 4


class Draw(NamedTuple):
    sample: Sample
    key: Hashable
    """The key says which sample was drawn, and is None where that is not known."""
    epoch: int
    batch: int


def affordable(record: Record) -> int:
    """Return how many of a record's draws are worth summarising, given the size of a sample."""
    values = sum(math.prod(value.shape) for value in record.first.samples[0].values())
    return min(MOST_DRAWS, max(LEAST_AFFORDED, MOST_VALUES // max(1, values)))


def _all_draws(profile: Profile, keys: Keys | None) -> Iterator[Draw]:
    for number, epoch in enumerate(profile.draws):
        known = (keys(epoch) if keys else None) or [None] * len(epoch.samples)
        seeded: set[Hashable] = set()
        for sample, key, batch in zip(epoch.samples, known, epoch.batch_numbers(), strict=True):
            if key not in seeded:
                yield Draw(sample, key, number, batch)
            if epoch.role == "first" and key is not None:  # one seed gives one draw, however often
                seeded.add(key)


def _by_key(draws: Iterable[Draw]) -> dict[Hashable, list[Draw]]:
    found = defaultdict(list)
    for draw in draws:
        if draw.key is not None:
            found[draw.key].append(draw)
    return found


def of_shared_samples(right: Profile, got: Profile, keys: Keys) -> tuple[list[Draw], list[Draw]]:
    """Choose equally many draws of each shared sample, beginning with the most often drawn."""
    ours, theirs = (
        _by_key(draw for draw in _all_draws(side, keys) if side.record.has_all(draw.sample))
        for side in (right, got)
    )
    counts = {key: min(len(ours[key]), len(theirs[key])) for key in ours if key in theirs}
    first: list[Draw] = []
    second: list[Draw] = []
    most = affordable(right.record)
    for key in sorted(counts, key=counts.__getitem__, reverse=True):
        count = min(counts[key], MOST_OF_ONE_SAMPLE)
        if len(first) + count > most:
            break
        first += ours[key][-count:]
        second += theirs[key][-count:]
    return first, second


def of_whole_epochs(profile: Profile) -> list[Draw]:
    """Choose the draws of several whole epochs, or none if there are too few of them."""
    if not profile.record.has_whole_draws:
        return []
    draws = list(_all_draws(profile, profile.keys))
    lacking = {draw.epoch for draw in draws if not profile.record.has_all(draw.sample)}
    whole = [n for n, epoch in enumerate(profile.draws) if epoch.ended and n not in lacking]
    return (
        [draw for draw in draws if draw.epoch in whole] if whole[LEAST_WHOLE_EPOCHS - 1 :] else []
    )


def of_any_samples(profile: Profile) -> list[Draw]:
    draws = [
        draw for draw in _all_draws(profile, profile.keys) if profile.record.has_all(draw.sample)
    ]
    return draws[:: len(draws) // affordable(profile.record) + 1]


def numbered(items: Iterable[Hashable]) -> np.ndarray:
    """Give equal items equal numbers, which count up from 0."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], int)


def groups_of(numbers: np.ndarray) -> list[np.ndarray]:
    """Return the places of each number."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def centred(matrix: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Subtract from each row the mean of the rows with its number."""
    result = matrix.copy()
    for group in groups_of(numbers):
        result[group] -= matrix[group].mean(axis=0)
    return result


@dataclass
class Draws:
    draws: list[Draw]
    matrix: np.ndarray
    """The matrix has a row for each draw, and a column for each summary."""

    @property
    def keys(self) -> np.ndarray:
        return numbered(draw.key for draw in self.draws)

    @property
    def batches(self) -> np.ndarray:
        return numbered((draw.epoch, draw.batch) for draw in self.draws)

    @property
    def epochs(self) -> np.ndarray:
        return numbered(draw.epoch for draw in self.draws)


def summarised(
    summariser: Summariser, *sides: tuple[Record, list[Draw]]
) -> tuple[list[Summary], list[Draws]]:
    """Return the summaries that any side has, and each side's matrix of them."""
    samples = ((record, [draw.sample for draw in draws]) for record, draws in sides)
    columns, matrices = summariser.matrices(*samples)
    return columns, [Draws(side[1], m) for side, m in zip(sides, matrices, strict=True)]
