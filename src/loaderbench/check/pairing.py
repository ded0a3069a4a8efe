"""This module finds the same sample in two loaders, by a field that is equal or by its index."""

from collections.abc import Hashable, Iterable

import numpy as np

from loaderbench.check import draws
from loaderbench.check.draws import numbered
from loaderbench.check.profile import Keys, Profile, by_field, by_index, by_place
from loaderbench.check.record import Epoch, Sample
from loaderbench.check.significance import SIGNIFICANT, close_correlation, rank_correlation
from loaderbench.check.summaries import Summariser

Pairs = dict[int, int]
"""Pairs lead from a place in the contender's epoch to a place in the reference's."""

LOOKED_AT = 192
LEAST_TO_TEST, FEWEST_TO_TEST = 48, 10
LEAST_SHARED = 12
"""Fewer equal samples than this, among many others, show too little."""


def by_keys(keys: Keys, first: Epoch, second: Epoch) -> Pairs:
    """Pair the samples with equal keys. A sample that comes twice has the same partner twice."""
    places = {key: place for place, key in reversed(list(enumerate(keys(first))))}
    return {place: places[key] for place, key in enumerate(keys(second)) if key in places}


def samples_by_key(keys: Keys, epochs: list[Epoch]) -> dict[Hashable, Sample]:
    """Return the first sample of each key."""
    found: dict[Hashable, Sample] = {}
    for epoch in epochs:
        for key, sample in zip(keys(epoch), epoch.samples, strict=False):
            found.setdefault(key, sample)
    return found


def _kept(
    right: Profile, got: Profile, pairs: Iterable[tuple[Sample, Sample]]
) -> list[tuple[Sample, Sample]]:
    return [(a, b) for a, b in pairs if right.record.has_all(a) and got.record.has_all(b)]


def are_related(
    right: Profile, got: Profile, pairs: list[tuple[Sample, Sample]], summariser: Summariser
) -> bool:
    """Test whether a numbering pairs the same samples, or only samples of the same class.

    A copy of the data that is stored in another order has the same indices for other samples.
    """
    pairs = pairs[:: len(pairs) // LOOKED_AT + 1]
    columns, sides = summariser.matrices(
        (right.record, [a for a, _ in pairs]), (got.record, [b for _, b in pairs])
    )
    telling = [n for n, column in enumerate(columns) if column.field not in right.labels]
    classes = numbered(tuple(map(a.get, right.labels)) for a, _ in pairs)
    if 2 * (classes.max() + 1) > len(pairs):  # with so many classes, a label tells samples apart
        telling, classes = list(range(len(columns))), np.zeros_like(classes)
    z = rank_correlation(sides[0][:, telling], sides[1][:, telling], classes)
    return not telling or bool((z > SIGNIFICANT).any())


def _few_are_related(right: Profile, got: Profile, summariser: Summariser) -> bool:
    """Test the indices of a small Dataset, by each sample's mean over all of its draws."""
    chosen = draws.of_shared_samples(right, got, by_index)
    _, sides = draws.summarised(summariser, (right.record, chosen[0]), (got.record, chosen[1]))
    groups = draws.groups_of(sides[0].keys)
    if len(groups) < FEWEST_TO_TEST:
        return True
    first, second = (np.array([s.matrix[g].mean(axis=0) for g in groups]) for s in sides)
    telling = [2 * len(set(column)) > len(groups) for column in first.T]
    z = close_correlation(first[:, telling], second[:, telling])
    return not any(telling) or bool((z > SIGNIFICANT - 1).any())


def shared_keys(right: Profile, got: Profile, summariser: Summariser) -> Keys | None:
    """Return the keys under which both loaders know their samples, where there are any."""
    ours, theirs = right.record.epochs, got.record.epochs
    options = [by_field(name) for name in right.identifying if name in summariser.fields]
    counts = [len(by_keys(keys, right.first, got.first)) for keys in options]
    half = len(got.first.samples) / 2
    # In whole epochs, a few equal rows of tokens are no sign of the same packing.
    least = half if right.gives_all_samples else min(half, LEAST_SHARED)
    counts = [count if count >= least else 0 for count in counts]
    best = options[int(np.argmax(counts))] if any(counts) else None
    indexed = by_keys(by_index, right.first, got.first)
    if best and indexed and by_keys(best, right.first, got.first).items() <= indexed.items():
        return by_index
    if len(indexed) > max(counts, default=0):
        # In the first epochs, equal indices have equal seeds, which would relate any two samples.
        first = samples_by_key(by_index, ours[:1])
        second = samples_by_key(by_index, theirs[1:] + theirs[:1])
        pairs = _kept(right, got, ((a, second[key]) for key, a in first.items() if key in second))
        if len(pairs) < LEAST_TO_TEST:
            return by_index if _few_are_related(right, got, summariser) else best
        if are_related(right, got, pairs, summariser):
            return by_index
    return best


def same_places(right: Profile, got: Profile, summariser: Summariser) -> Keys | None:
    """Return `by_place` if the first epochs have the same samples at the same places."""
    indices = list(zip(right.first.indices, got.first.indices, strict=False))
    if indices and all(a == b for a, b in indices):
        return None  # the indices say as much, and their equal seeds would relate any two samples
    pairs = _kept(right, got, zip(right.first.samples, got.first.samples, strict=False))
    if len(pairs) < LEAST_TO_TEST:
        pairs = list(zip(right.first.samples, got.first.samples, strict=False))
        varying = [n for n in summariser.fields if 2 * len(set(right.first.column(n))) > len(pairs)]
        is_alike = any(all(a.get(name) == b.get(name) for a, b in pairs) for name in varying)
        return by_place if is_alike else None
    return by_place if are_related(right, got, pairs, summariser) else None
