"""This module knows a sample in the records of several ranks, in spite of its augmentation."""

from collections.abc import Hashable

import numpy as np

from loaderbench.check import padding
from loaderbench.check.account import Share
from loaderbench.check.joined import unjoined
from loaderbench.check.profile import DISTINCT_SHARE, Profile, is_discrete
from loaderbench.check.record import TEXT, Epoch, Record, Value

OPENING = 256
"""A field may be an id if it varies enough within this many samples."""

Key = tuple[Value | None, ...]


class Identity:
    """An identity numbers samples by fields that are steady in the record of one rank alone."""

    def __init__(self, alone: Record, others: list[Record]) -> None:
        alone = unjoined(alone)
        self._paddings = padding.of_one_loader(alone)
        self.profile = Profile(padding.unpadded(alone, self._paddings))
        self.records = [self.comparable(record) for record in others]
        self._fixed = sorted(self.profile.fixed - self.profile.record.batch_fields)
        """These fields have a value for each sample, which follows from the sample alone."""
        self.names = self._steady_names()
        self.is_exact = bool(self.names)
        """This is false if nothing tells samples apart, so that only exact copies are noticed."""
        if not self.names:
            self.names, self.is_exact = self._varied_names()
        known = dict.fromkeys(self.profile.first.contents(self.names))
        self.ids_are_places = self._is_by_one_id() and self.profile.first.ended
        """Names and numbers rise through the data, so their order stands for the data's own."""
        keys = sorted(known, key=self._place) if self.ids_are_places else known
        self._ids: dict[Key, int] = {key: number for number, key in enumerate(keys)}
        self._known = len(self._ids)
        """The ids below this number are those of the samples that one rank alone has."""

    def comparable(self, record: Record) -> Record:
        return padding.unpadded(unjoined(record), self._paddings)

    def _steady_names(self) -> list[str]:
        profile = self.profile

        def fitness(name: str) -> tuple[int, bool]:
            """Rank a field by the values that the ranks share, as some depend on the split."""
            theirs = {value for record in self.records for value in record.first.column(name)}
            shared = len(theirs.intersection(profile.first.column(name)))
            return shared, is_discrete(profile.first.samples[0][name])

        if profile.identifying:
            return [max(profile.identifying, key=fitness)]
        names = self._fixed
        distinct = len(set(profile.first.contents(names)))
        return names if names and distinct >= DISTINCT_SHARE * len(profile.first.samples) else []

    def _varied_names(self) -> tuple[list[str], bool]:
        """Return the fields by which to notice copies, and whether they also tell samples apart.

        In a stream that draws at random, no epoch comes again to show which fields are steady.
        """
        record, first = self.profile.record, self.profile.first
        workers, opening = max(1, record.stream_workers), first.samples[:OPENING]
        variety = {
            name: len({sample.get(name) for sample in opening})
            for name, value in first.samples[0].items()
            if is_discrete(value) and name not in record.batch_fields
        }
        name = max(variety, key=variety.__getitem__, default="")
        if not name or self.profile.gives_all_samples or 2 * workers * variety[name] < len(opening):
            return record.fields, False
        # A number that comes often may be a label, and one that never comes again a random draw.
        is_rare = workers * len(set(first.column(name))) >= DISTINCT_SHARE * len(first.samples)
        is_an_id = first.samples[0][name].dtype == TEXT or (is_rare and not first.ended)
        return [name], is_an_id

    def _is_by_one_id(self) -> bool:
        if not self.is_exact or len(self.names) != 1:
            return False
        value = self.profile.first.samples[0].get(self.names[0])
        return bool(value and is_discrete(value))

    def _place(self, key: Key) -> tuple[int, bytes]:
        array = self.profile.record.array(key[0])
        if array is None or key[0] is None:
            return 0, b""
        return (array.size, array.tobytes()) if key[0].dtype == TEXT else (int(array.item()), b"")

    def ids_of(self, epoch: Epoch) -> np.ndarray:
        keys = epoch.contents(self.names)
        return np.array([self._ids.setdefault(key, len(self._ids)) for key in keys], np.int64)

    def expected(self, shares: list[Share]) -> tuple[np.ndarray, list[int]]:
        """Return how often the data has each id, and the ids in `shares` that one rank alone lacks.

        Those count as once in the data, since `drop_last` may have kept them from the one rank.
        """
        strangers = np.unique(np.concatenate([one.ids[one.ids >= self._known] for one in shares]))
        return np.bincount(
            np.append(self.ids_of(self.profile.first), strangers)
        ), strangers.tolist()

    def shares(self, epochs: list[Epoch], workers: int) -> list[Share]:
        classes: dict[Hashable, int] = {}
        shares = []
        for epoch in epochs:
            share = Share(self.ids_of(epoch), np.array(epoch.sizes, np.int64), epoch.ended, workers)
            for name in self.profile.labels[:1]:
                numbers = [classes.setdefault(one, len(classes)) for one in epoch.column(name)]
                share.labels = np.array(numbers, np.int64)
            shares.append(share)
        return shares

    def name_of(self, number: int) -> str:
        value = list(self._ids)[number][0]
        records = (self.profile.record, *self.records)
        shown = next(filter(None, (record.shown(value) for record in records)), "")
        return f'the sample whose "{self.names[0]}" is {shown}' if shown else "a sample"

    def agrees_at_indices(self) -> bool:
        """Tell whether each rank has, at the probed indices, the samples of one rank alone."""
        wanted = self.profile.first.contents(self._fixed)
        for record in self.records:
            probes = [epoch.contents(self._fixed) for epoch in record.having("repeat")]
            if not probes or probes[0] != wanted[: len(probes[0])]:
                return False
        return True
