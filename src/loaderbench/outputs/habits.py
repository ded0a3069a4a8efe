"""What a loader's own epochs show of it: which fields are random, and which samples come."""

from collections import Counter
from functools import cached_property

from loaderbench.outputs import pairing
from loaderbench.outputs.record import Epoch, Record


class Habits:
    def __init__(self, record: Record) -> None:
        self.record, self.first = record, record.epochs[0]
        self._names = [name for name in record.fields if name not in record.batch_fields]

    def _kept_in(self, other: Epoch) -> set[str]:
        first, pairs = self.first, pairing.within_one_loader(self.first, other, self._names)

        def is_kept(name: str) -> bool:
            before, after = first.column(name), other.column(name)
            if pairs:
                return all(before[a] == after[b] for b, a in pairs.items())
            return Counter(before) == Counter(after)

        return set(filter(is_kept, self._names))

    @cached_property
    def repeatable(self) -> set[str]:
        """The fields that follow from the sample and the seed that it was given."""
        return self._kept_in(self.record.epochs[1])

    @cached_property
    def fixed(self) -> set[str]:
        """The fields that follow from the sample alone."""
        return self.repeatable.intersection(*map(self._kept_in, self.record.epochs[2:]))

    @cached_property
    def gives_all_samples(self) -> bool:
        """False for an epoch that was cut short, or whose sampler leaves some out by chance."""
        first, second = self.record.epochs[:2]
        names = sorted(self.repeatable)
        return (
            not self.record.drops_some
            and first.ended
            and second.ended
            and Counter(first.indices) == Counter(second.indices)
            and Counter(first.contents(names)) == Counter(second.contents(names))
        )

    @cached_property
    def shuffles(self) -> bool:
        first, second = self.record.epochs[:2]
        names = sorted(self.repeatable)
        return first.indices != second.indices or first.contents(names) != second.contents(names)

    def repeated_share(self, among_first: int) -> float:
        contents = self.first.contents(self.record.fields)[:among_first]
        return 1 - len(set(contents)) / len(contents)

    @property
    def is_unsplit(self) -> bool:
        """Whether each worker gave the whole of an iterable Dataset."""
        workers = self.record.stream_workers
        if workers < 2 or not self.first.ended:
            return False
        counts = Counter(self.first.contents(sorted(self.fixed)))
        return len(counts) > 1 and set(counts.values()) == {workers}
