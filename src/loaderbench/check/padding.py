"""A padded sample's length depends on its batch, so samples are compared without their padding.

The padding is measured. Where a loader gives one sample in two shapes, it is what the larger one
has beyond the smaller.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from loaderbench.check.record import Epoch, Record, Sample, Value, value_of

Side = Literal["right", "left"]
SIDES: tuple[Side, ...] = ("right", "left")
MOST_PAIRS = 256


class Padding(NamedTuple):
    fill: str
    """The value is kept as its text, under which NaN equals NaN."""
    side: Side

    def __str__(self) -> str:
        return f"{self.fill} on the {self.side}"

    def removed_from(self, array: np.ndarray) -> np.ndarray:
        if array.dtype.kind == "b":
            real = array != (self.fill == "True")
        else:
            fill = np.array(self.fill).astype(array.dtype)
            real = array != fill if fill == fill else ~np.isnan(array)
        cuts = []
        for axis in range(array.ndim):
            others = tuple(other for other in range(array.ndim) if other != axis)
            found = np.flatnonzero(real.any(axis=others))
            if not len(found):
                cuts.append(slice(0))
            else:
                cuts.append(slice(found[-1] + 1) if self.side == "right" else slice(found[0], None))
        return array[tuple(cuts)]


def _corner(array: np.ndarray, side: Side) -> Padding:
    return Padding(str(array.flat[-1 if side == "right" else 0]), side)


def _marks(record: Record, epoch: Epoch, place: int, names: list[str]) -> Iterator[Hashable]:
    """Yield what another epoch's sample has in common with this one, if it is the same sample."""
    if epoch.indices:
        yield epoch.indices[place]
        return
    for name in names:
        value = epoch.samples[place].get(name)
        if value and (array := record.array(value)) is not None and array.size:
            yield name, value
            for side in SIDES if array.ndim else ():
                yield name, value_of(_corner(array, side).removed_from(array), value.dtype)


def _same_samples(record: Record) -> Iterator[tuple[Sample, Sample]]:
    """Yield the pairs of samples of two epochs that share a mark which no other sample has."""
    names, epochs = record.fields, record.epochs[:2]
    owners = []
    for epoch in epochs:
        places: dict[Hashable, set[int]] = {}
        for place in range(
            min(len(epoch.samples), 16 * MOST_PAIRS if not epoch.indices else 2**62)
        ):
            for mark in _marks(record, epoch, place, names):
                places.setdefault(mark, set()).add(place)
        owners.append({mark: min(found) for mark, found in places.items() if len(found) == 1})
    if len(owners) == 2:
        pairs = dict.fromkeys((a, owners[1][m]) for m, a in owners[0].items() if m in owners[1])
        yield from ((epochs[0].samples[a], epochs[1].samples[b]) for a, b in pairs)


def _paddings_between(small: np.ndarray, large: np.ndarray) -> Iterator[tuple[Padding, bool]]:
    """Yield each padding that fills what only the larger has, and whether the rest is equal."""
    for side in SIDES:
        shapes = zip(small.shape, large.shape, strict=True)
        shared = tuple(slice(a) if side == "right" else slice(b - a, b) for a, b in shapes)
        beyond = np.ones(large.shape, bool)
        beyond[shared] = False
        padding = _corner(large, side)
        if not padding.removed_from(large[beyond]).size:
            yield padding, np.array_equal(small, large[shared])


def measure(record: Record, name: str, pairs: list[tuple[Sample, Sample]]) -> Padding | None:
    """Return the padding that most of the samples which came in two shapes show."""
    votes, shown, seen = Counter[Padding](), Counter[Padding](), 0
    for pair in pairs:
        arrays = [array for one in pair if (array := record.array(one.get(name))) is not None]
        if len(arrays) < 2 or arrays[0].ndim != arrays[1].ndim:
            continue
        small, large = sorted(arrays, key=np.size)
        if small.size == large.size or np.greater(small.shape, large.shape).any():
            continue
        for padding, rest_is_equal in _paddings_between(small, large):
            shown[padding] += 1
            votes[padding] += 1 + rest_is_equal
        if (seen := seen + 1) == MOST_PAIRS:
            break
    best = max(votes, key=votes.__getitem__, default=None)
    return best if best and 2 * shown[best] > seen else None


def _varying(record: Record) -> list[str]:
    """Return the stacked fields whose shape changes from batch to batch."""
    stacked = (name for name in record.fields if name in record.stacked_fields)
    return [name for name in stacked if len({value.shape for value in record.distinct(name)}) > 1]


def of_one_loader(record: Record) -> dict[str, Padding]:
    names = _varying(record)
    pairs = list(_same_samples(record)) if names else []
    return {name: found for name in names if (found := measure(record, name, pairs))}


def between(reference: Record, contender: Record, known: set[str]) -> dict[str, Padding]:
    """Measure across two loaders the padding of those fields for which neither shows it alone.

    Loaders that never shuffle give each sample in one batch, and so in one shape.
    """
    names = [n for n in dict.fromkeys(_varying(reference) + _varying(contender)) if n not in known]
    if not names:
        return {}
    both = Record(reference.folder, [reference.first, contender.first])
    for record in (reference, contender):
        for value in {value for sample in record.first.samples for value in sample.values()}:
            if (array := record.array(value)) is not None:
                both.keep(value, array)
    both.epochs = [Epoch(epoch.role, epoch.samples) for epoch in both.epochs]  # without indices
    pairs = list(_same_samples(both))
    return {name: found for name in names if (found := measure(both, name, pairs))}


def unpadded(record: Record, paddings: dict[str, Padding]) -> Record:
    """Return a view of the record in which the fields have lost their padding."""
    bare: dict[tuple[str, Value], Value] = {}
    for name, padding in paddings.items():
        for value in record.distinct(name):
            if (array := record.array(value)) is not None and array.ndim:
                bare[name, value] = record.derive(padding.removed_from(array), value.dtype)
    if not bare:
        return record
    return record.rewritten(
        lambda epoch: [
            {name: bare.get((name, value), value) for name, value in sample.items()}
            for sample in epoch.samples
        ]
    )
