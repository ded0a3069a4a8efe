"""Finding the same sample in two epochs, whatever their orders."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from loaderbench.outputs.record import SKETCH_BLOCKS, TEXT, Epoch, Record, Value

Pairs = dict[int, int]
"""From a place in the second epoch to one in the first."""

DISTINCT_SHARE = 0.9
"""A field identifies its samples if this share of its values are different."""
RESEMBLANCE = 0.2
LOOKED_AT = 48
NEIGHBOURS, WINDOW = 8, 128


def by_equality(first: Sequence[Hashable], second: Sequence[Hashable]) -> Pairs:
    """Each of the first is used once."""
    places = defaultdict(list)
    for place, key in enumerate(first):
        places[key].append(place)
    return {place: places[key].pop() for place, key in enumerate(second) if places[key]}


def by_identity(first: Sequence[Hashable], second: Sequence[Hashable]) -> Pairs:
    """By the values that occur once in the first, if most of them do."""
    counts = Counter(first)
    if len(counts) < max(2, DISTINCT_SHARE * len(first)):
        return {}
    places = {key: place for place, key in enumerate(first) if counts[key] == 1 and key is not None}
    return {place: places[key] for place, key in enumerate(second) if key in places}


def by_index(first: Epoch, second: Epoch) -> Pairs:
    places = {index: place for place, index in enumerate(first.indices)}
    return {place: places[index] for place, index in enumerate(second.indices) if index in places}


def within_one_loader(first: Epoch, second: Epoch, names: list[str]) -> Pairs:
    """By the index or the field under which the most other fields agree."""

    def agreement(pairs: Pairs) -> int:
        both = ((first.samples[a], second.samples[b]) for b, a in pairs.items())
        return sum(one.get(name) == other.get(name) for one, other in both for name in names)

    by_fields = (by_identity(first.column(name), second.column(name)) for name in names)
    likely = (pairs for pairs in by_fields if 4 * len(pairs) >= len(second.samples))
    return max([by_index(first, second), *likely], key=agreement)


def _correlation(first: np.ndarray | None, second: np.ndarray | None) -> float:
    if first is None or second is None or first.size != second.size or first.size < SKETCH_BLOCKS:
        return 0
    step = first.size // 4096 | 1
    with np.errstate(all="ignore"):
        a, b = (array.reshape(-1)[::step].real.astype(np.float64) for array in (first, second))
        a, b = np.where(np.isfinite(a + b), (a, b), 0)
        a, b = a - a.mean(), b - b.mean()
        return float(np.nan_to_num(a @ b / np.sqrt((a @ a) * (b @ b))))


def _resemble(records: tuple[Record, Record], number: int, pairs: Pairs, name: str) -> bool:
    """Whether the paired samples are more alike in this field than other samples are."""
    looked_at = list(pairs.items())[:LOOKED_AT]
    sides = []
    for side, record in enumerate(reversed(records)):
        values = (record.epochs[number].samples[pair[side]].get(name) for pair in looked_at)
        sides.append([record.array(v) if v and v.dtype != TEXT else None for v in values])
    paired = sum(map(_correlation, *sides))
    unrelated = sum(map(_correlation, sides[0], sides[1][1:] + sides[1][:1]))
    return paired - unrelated > RESEMBLANCE * len(looked_at)


def across_loaders(reference: Record, contender: Record, number: int, names: list[str]) -> Pairs:
    """The pairs of one epoch that are certain: by a field that identifies a sample, or by the
    index or the place, where the values bear that out."""
    first, second = reference.epochs[number], contender.epochs[number]
    by_place = {place: place for place in range(min(len(first.samples), len(second.samples)))}
    pairs: Pairs = {}
    for guess in (by_place, by_index(first, second)):
        if any(_resemble((reference, contender), number, guess, name) for name in names):
            pairs = guess
    by_fields = [by_identity(first.column(name), second.column(name)) for name in names]
    return pairs | max(by_fields, key=len, default={})


class Neighbourhood:
    """The samples of an epoch, by how near their sketches are to another sample's."""

    def __init__(self, record: Record, epoch: Epoch, places: list[int], names: list[str]) -> None:
        self._names = names
        points = np.array([self._point(record, epoch.samples[place]) for place in places])
        self._scale = 1 / np.maximum(points.std(axis=0), 1e-6 + 1e-4 * np.abs(points).max(axis=0))
        self._scale[points.std(axis=0) == 0] = 0
        points *= self._scale
        order = np.argsort(points.sum(axis=1))
        self._points, self._places = points[order], np.array(places)[order]
        self._sums = self._points.sum(axis=1)

    def _point(self, record: Record, sample: dict[str, Value]) -> np.ndarray:
        sketches = (
            record.sketch(sample[name]) if name in sample else np.zeros(SKETCH_BLOCKS)
            for name in self._names
        )
        return np.concatenate(list(sketches))

    def nearest(self, record: Record, sample: dict[str, Value], *, everywhere: bool) -> list[int]:
        """Samples that differ only by rounding have nearly the same sum, and are found by it."""
        point = self._point(record, sample) * self._scale
        middle = int(np.searchsorted(self._sums, point.sum()))
        part = slice(None) if everywhere else slice(max(0, middle - WINDOW), middle + WINDOW)
        distances = np.abs(self._points[part] - point).sum(axis=1)
        return list(self._places[part][np.argsort(distances)[:NEIGHBOURS]])
