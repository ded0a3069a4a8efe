"""Detection and graph batches join their samples' rows, and number each row with its sample.

That number is a column of the field, or a field of its own. Where every batch bears it out, each
sample gets its own rows back, so that it can be compared in whichever batch it comes.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loaderbench.check.record import TEXT, Epoch, Record, Sample


class Owner(NamedTuple):
    """An owner says where the numbers of the rows' samples stand."""

    name: str
    column: int | None

    def numbers(self, array: np.ndarray) -> np.ndarray:
        return array if self.column is None else array[:, self.column]


def _joined(record: Record, samples: list[Sample], name: str) -> np.ndarray | None:
    """Return a batch's whole field. With as many rows as samples, it was recorded as rows."""
    arrays = [record.array(sample.get(name)) for sample in samples]
    kept = [array for array in arrays if array is not None]
    if not kept or len(kept) < len(arrays):
        return None
    rank = max(len(value.shape) for value in filter(None, record.first.column(name)))
    return np.stack(kept) if kept[0].ndim < rank else kept[0]


def _arrays(record: Record, name: str) -> Iterator[tuple[np.ndarray | None, int]]:
    for epoch in record.epochs:
        for batch, size in zip(epoch.batches(), epoch.sizes, strict=True):
            yield _joined(record, epoch.samples[batch], name), size


def _numbers_its_samples(record: Record, owner: Owner) -> bool:
    reaches_the_last = False
    for array, size in _arrays(record, owner.name):
        if array is None or array.ndim != (1 if owner.column is None else 2):
            return False
        numbers = owner.numbers(array)
        if not np.isin(numbers, np.arange(size)).all() or (numbers[1:] < numbers[:-1]).any():
            return False
        reaches_the_last |= bool(len(numbers)) and size > 1 and numbers[-1] == size - 1
    return reaches_the_last


def _row_counts(record: Record, name: str) -> list[int | None]:
    arrays = (array for array, _ in _arrays(record, name))
    return [None if array is None or not array.ndim else len(array) for array in arrays]


def _owners(record: Record) -> dict[str, Owner]:
    """Return the owner of each joined field that has one."""
    candidates = []
    names = sorted(record.batch_fields)
    for name in names:
        value = next(filter(None, record.first.column(name)), None)
        if value and value.dtype != TEXT and len(value.shape) in (1, 2):
            columns = [None] if len(value.shape) == 1 else sorted({0, value.shape[1] - 1})
            candidates += [Owner(name, column) for column in columns if value.shape[-1]]
    owners: dict[str, Owner] = {}
    for owner in candidates:
        if owner.name not in owners and _numbers_its_samples(record, owner):
            counts = _row_counts(record, owner.name)
            owners |= {name: owner for name in names if _row_counts(record, name) == counts}
    return owners


def unjoined(record: Record) -> Record:
    """Return a view of the record in which each sample has its own rows of the joined fields."""
    if not (owners := _owners(record)):
        return record

    def own_rows(epoch: Epoch) -> list[Sample]:
        samples = [dict(sample) for sample in epoch.samples]
        for batch in epoch.batches():
            for name, owner in owners.items():
                rows, numbered = (
                    _joined(record, epoch.samples[batch], n) for n in (name, owner[0])
                )
                assert rows is not None and numbered is not None
                numbers = owner.numbers(numbered)
                if name == owner.name:
                    rows = rows.copy()
                    owner.numbers(rows)[...] = 0
                for number, sample in enumerate(samples[batch]):
                    sample[name] = record.derive(rows[numbers == number], sample[name].dtype)
        return samples

    return replace(
        record.rewritten(own_rows),
        batch_fields=record.batch_fields - owners.keys(),
        stacked_fields=record.stacked_fields - owners.keys(),
    )
