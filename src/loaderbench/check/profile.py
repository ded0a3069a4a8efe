"""A profile tells what a loader's own epochs show of it, with no other loader beside it."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np

from loaderbench.check.record import TEXT, Epoch, Record, Value
from loaderbench.check.rules import is_same_order

Keys = Callable[[Epoch], Sequence[Hashable]]
"""Such a function says which sample stands at each place of an epoch, or returns no keys."""

DISTINCT_SHARE = 0.9
"""A field identifies its samples if this share of its values are different."""
LENGTH_CORRELATION = 0.9


def by_index(epoch: Epoch) -> Sequence[Hashable]:
    return epoch.indices


def by_place(epoch: Epoch) -> Sequence[Hashable]:
    return range(len(epoch.samples))


def by_field(name: str) -> Keys:
    return lambda epoch: epoch.column(name)


def is_discrete(value: Value) -> bool:
    """Tell whether a value is a string or a single whole number."""
    is_whole = "int" in value.dtype or value.dtype == "bool"
    return value.dtype == TEXT or (is_whole and all(side == 1 for side in value.shape))


class Profile:
    def __init__(self, record: Record) -> None:
        self.record, self.first = record, record.first
        self.natural = record.having("natural")
        self.draws = record.having("first", "natural", "redraw")
        """In these epochs, each sample's random numbers are independent of its others."""
        self.second = self.natural[0] if self.natural else self.first

    def _comes_again(self, name: str) -> bool:
        """Tell whether a field has the same values in two epochs, in whichever order."""
        before, after = Counter(self.first.column(name)), Counter(self.second.column(name))
        shared, total = (before & after).total(), min(before.total(), after.total())
        left_out = self.record.batch_samples * max(1, self.record.stream_workers)
        if self.record.drops_some and self.first.ended:
            return shared >= max(total - left_out, total / 2)
        return shared == total and (before == after or not self.first.ended)

    @cached_property
    def identifying(self) -> list[str]:
        """The values of these fields differ from sample to sample, and stay with their sample."""
        found = []
        for name in self.record.fields:
            column = self.first.column(name)
            count = len(set(self.first.indices)) or len(column)
            if len(set(column)) < max(2, DISTINCT_SHARE * count) or None in column:
                continue
            if self.first.indices:
                stays = self._is_steady(name, by_index, self.record.epochs)
            else:
                is_an_id = not self.first.ended and is_discrete(self.first.samples[0][name])
                stays = is_an_id or self._comes_again(name)
            if stays and name not in self.record.batch_fields:
                found.append(name)
        return found

    @cached_property
    def keys(self) -> Keys | None:
        """The keys tell the loader's samples apart in all of its epochs, where anything does."""
        if self.first.indices:
            return by_index
        return by_field(self.identifying[0]) if self.identifying else None

    @staticmethod
    def _is_steady(name: str, keys: Keys, epochs: list[Epoch]) -> bool:
        seen: dict[Hashable, Value | None] = {}
        pairs = (pair for one in epochs for pair in zip(keys(one), one.column(name), strict=False))
        return all(seen.setdefault(key, value) == value for key, value in pairs)

    @cached_property
    def revisits(self) -> bool:
        """This is true if any sample that can be told apart came in two unseeded epochs."""
        epochs = self.record.having("natural", "rerun", "redraw")
        counts = Counter(key for one in epochs for key in set(self.keys(one))) if self.keys else {}
        return any(count > 1 for count in counts.values())

    @cached_property
    def fixed(self) -> set[str]:
        """The values of these fields follow from the sample alone."""
        names = self.record.fields
        constant = {name for name in names if len(self.record.distinct(name)) == 1}
        if self.first.indices and self.revisits:
            return {name for name in names if self._is_steady(name, by_index, self.record.epochs)}
        if self.keys and self.revisits and not self.first.ended:
            return {name for name in names if self._is_steady(name, self.keys, self.record.epochs)}
        if self.first.ended:
            return constant | set(filter(self._comes_again, names))
        return constant | set(self.identifying)

    def is_same_in(self, name: str, first: Epoch, second: Epoch) -> bool:
        """Tell whether each sample that two epochs share has the same value of a field in both."""
        return self._is_steady(name, self.keys or by_place, [first, second])

    def is_repeatable(self, name: str) -> bool:
        """Tell whether a field follows from the sample and the seed that it was given."""
        repeats = self.record.having("repeat")
        is_fixed = name in self.fixed
        return is_fixed or any(self.is_same_in(name, self.first, one) for one in repeats)

    def follows_from_its_batch(self, name: str) -> bool:
        """Tell whether a field is the same whenever the same samples make up the batch."""
        reruns = [one for one in self.record.having("rerun") if one.indices]
        return any(self.is_same_in(name, self.second, one) for one in reruns)

    @cached_property
    def labels(self) -> list[str]:
        """These fields put the samples into classes. One that gives a sample's length does not."""
        found = []
        for name in self.record.fields:
            values = self.record.distinct(name)
            is_steady = name in self.fixed or not (self.revisits or self.first.ended)
            has_classes = 1 < len(values) < DISTINCT_SHARE * len(self.first.samples)
            is_own = name not in self.record.batch_fields and all(map(is_discrete, values))
            if is_steady and has_classes and is_own and not self._is_a_length(name):
                found.append(name)
        return found

    def _is_a_length(self, name: str) -> bool:
        samples = [one for one in self.first.samples[:1024] if name in one]
        if not samples or samples[0][name].dtype == TEXT:
            return False
        numbers = np.array(
            [np.asarray(self.record.array(one[name])).item() for one in samples], float
        )
        for other in self.record.fields:
            sizes = np.array(
                [math.prod(one[other].shape) if other in one else 0 for one in samples]
            )
            varies = sizes.std() and numbers.std()
            if varies and np.corrcoef(numbers, sizes)[0, 1] > LENGTH_CORRELATION:
                return True
        return False

    def sequence(self, epoch: Epoch) -> Sequence[Hashable]:
        """Return what tells the samples of an epoch apart best, in their order."""
        if self.keys and (keys := self.keys(epoch)):
            return keys
        telling = [name for name in sorted(self.fixed) if len(self.record.distinct(name)) > 1]
        return epoch.contents(telling or self.labels or self.record.fields)

    @property
    def is_told_apart(self) -> bool:
        """This is true if `sequence` tells samples apart, and not merely their draws."""
        return bool(self.keys or self.labels or self.fixed == set(self.record.fields))

    @cached_property
    def gives_all_samples(self) -> bool:
        """This is false for an epoch that was cut, or whose sampler leaves some out by chance."""
        if self.record.drops_some or not (self.first.ended and self.second.ended):
            return False
        return Counter(self.sequence(self.first)) == Counter(self.sequence(self.second))

    @cached_property
    def shuffles(self) -> bool:
        """This is true if the samples come in a new order in each epoch."""
        orders = [self.sequence(epoch) for epoch in self.natural]
        return not all(is_same_order(orders[0], order) for order in orders[1:])
