"""A padded sample's length depends on its batch, so it is compared without the padding."""

from collections import Counter
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np

from loaderbench.outputs.record import Epoch, Record, Value, value_of


class Padding(NamedTuple):
    fill: Any
    end: int
    """-1 if it follows the values, and 0 if it comes before them."""

    def removed_from(self, array: np.ndarray) -> np.ndarray:
        real = array != self.fill if self.fill == self.fill else ~np.isnan(array)
        cuts = []
        for axis in range(array.ndim):
            others = tuple(other for other in range(array.ndim) if other != axis)
            found = np.flatnonzero(real.any(axis=others))
            if not len(found):
                cuts.append(slice(0))
            else:
                cuts.append(slice(found[-1] + 1) if self.end else slice(found[0], None))
        return array[tuple(cuts)]


@dataclass
class Unpadded(Record):
    """A view of a record, in which some fields have lost their padding."""

    _views: dict[Value, np.ndarray] = field(default_factory=dict)

    def array(self, value: Value) -> np.ndarray | None:
        return self._views[value] if value in self._views else super().array(value)

    def without(self, name: str, padding: Padding) -> "Unpadded":
        bare: dict[Value, Value] = {}
        views = dict(self._views)
        for value in {value for epoch in self.epochs for value in epoch.column(name) if value}:
            if (array := self.array(value)) is not None and array.ndim:
                array = padding.removed_from(array)
                bare[value] = value_of(array, value.dtype)
                views[bare[value]] = array

        def changed(epoch: Epoch) -> Epoch:
            samples = [
                sample | {name: bare[sample[name]]} if sample.get(name) in bare else sample
                for sample in epoch.samples
            ]
            return replace(epoch, samples=samples)

        return replace(self, epochs=list(map(changed, self.epochs)), _views=views)


def _may_be_padded(record: Record, name: str) -> bool:
    shapes = {value.shape for epoch in record.epochs for value in epoch.column(name) if value}
    return name in record.stacked_fields and len(shapes) > 1


def _candidates(record: Record, name: str) -> list[Padding]:
    arrays = [record.array(value) for value in record.epochs[0].column(name) if value]
    kept = [array for array in arrays if array is not None and array.size]
    paddings = []
    for end in (-1, 0) if kept else ():
        fills, counts = np.unique([array.flat[end] for array in kept], return_counts=True)
        paddings += [Padding(fills[at], end) for at in np.argsort(-counts)[:2] if counts[at] > 1]
    return paddings


def _agreement(sides: tuple[Unpadded, Unpadded], name: str) -> int:
    """Between the epochs of each loader, and between the two loaders."""
    first, second = (side.epochs for side in sides)
    total = 0
    for pair in (first[:2], second[:2], [first[0], second[0]]):
        values = [[value for value in epoch.column(name) if value] for epoch in pair]
        shapes = [[value.shape for value in column] for column in values]
        for one, other in (values, shapes):
            total += (Counter(one) & Counter(other)).total()
    return total


def _view(record: Record) -> Unpadded:
    return Unpadded(**{one.name: getattr(record, one.name) for one in fields(record)})


def unpadded(reference: Record, contender: Record) -> tuple[Record, Record]:
    """The padding of a field is whichever value, at whichever end, makes the most samples agree."""
    sides = _view(reference), _view(contender)
    for name in reference.fields:
        padded = [side for side in sides if _may_be_padded(side, name)]
        paddings = dict.fromkeys(one for side in padded for one in _candidates(side, name))
        options = [(sides[0].without(name, one), sides[1].without(name, one)) for one in paddings]
        if options:
            sides = max([*options, sides], key=lambda option: _agreement(option, name))
    return sides
