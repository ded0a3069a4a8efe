"""A record holds the samples that a loader gave in a few epochs, with their values on disk."""

import math
import pickle
import shutil
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import xxhash

TEXT = "str"
"""This is the dtype of strings, and of all else that is no number."""
MOST_KEPT_BYTES = 3 * 2**30
ALWAYS_KEPT_BYTES = 256
WHOLE_EPOCH_SHARE = 0.25
"""One whole epoch may fill this share of the room, so that the later draws have some left."""

Role = Literal["first", "natural", "rerun", "repeat", "redraw"]
"""An epoch's role says how it was read.

first    Each sample is seeded from its index, and the shuffle is seeded.
natural  The loader runs as it does in training.
rerun    The batches of the first natural epoch are read again, unseeded.
repeat   The start of the first epoch is read again, with the same seeds for the samples.
redraw   The samples at the start of the first epoch are read again, unseeded.
"""


class Value(NamedTuple):
    """A value is one field of one sample. Two are equal exactly if their contents are."""

    dtype: str
    shape: tuple[int, ...]
    digest: bytes


Sample = dict[str, Value]


@dataclass
class Epoch:
    role: Role
    samples: list[Sample] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    """The list has the number of samples in each batch."""
    ended: bool = False
    """An epoch has ended if it was read from its first sample to its last."""
    indices: list[Any] = field(default_factory=list)
    """The list has each sample's index in its Dataset, and is empty where that is not known."""

    def column(self, name: str) -> list[Value | None]:
        return [sample.get(name) for sample in self.samples]

    def contents(self, names: list[str]) -> list[tuple[Value | None, ...]]:
        return [tuple(map(sample.get, names)) for sample in self.samples]

    def batches(self) -> Iterator[slice]:
        start = 0
        for size in self.sizes:
            yield slice(start, start + size)
            start += size

    def batch_numbers(self) -> list[int]:
        """Return the number of each sample's batch."""
        return [number for number, size in enumerate(self.sizes) for _ in range(size)]


def value_of(array: np.ndarray, dtype: str) -> Value:
    digest = xxhash.xxh3_128_digest(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return Value(dtype, array.shape, digest)


@dataclass
class Record:
    folder: Path
    epochs: list[Epoch] = field(default_factory=list)
    rng_marks: dict[Any, int] = field(default_factory=dict)
    """In the first epoch, each sample or batch that drew has a hash of the RNG state after it."""
    repeats_seeds: bool = False
    """This is true if two workers began to draw from the same RNG state."""
    batch_fields: set[str] = field(default_factory=set)
    """These fields have one value for a whole batch, which each of its samples is given."""
    stacked_fields: set[str] = field(default_factory=set)
    """The samples of these fields came as the rows of one array, and so may be padded."""
    batch_samples: int = 0
    drop_last: bool = False
    drops_some: bool = False
    """This is true where `drop_last` may have left samples out."""
    length: int | None = None
    """The sampler gives this number of samples in one epoch."""
    stream_workers: int = 0
    """This many workers each read a copy of an iterable Dataset."""
    stream_length: int | None = None
    """This is the length that an iterable Dataset declares."""
    workers_never_ask: bool = False
    """This is true if the workers of an iterable Dataset were watched, and none read its number."""
    has_whole_draws: bool = False
    """This is true if every epoch was read whole. Otherwise the later ones were cut short."""
    start_s: float = 0
    """Building the loader and reading its first epoch took this long."""
    canonical_s: float = 0
    """The user's `canonical` took this long for one sample, in the batches that it changed."""
    _places: dict[Value, tuple[int, str]] = field(default_factory=dict)
    _derived: dict[Value, np.ndarray] = field(default_factory=dict)
    _bytes: np.ndarray | None = None

    @property
    def first(self) -> Epoch:
        return self.epochs[0]

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(name for sample in self.first.samples for name in sample))

    def fingerprint(self) -> int:
        """Return a number that two records share if their first epochs have the same samples."""
        digests = (b"".join(one[n].digest for n in sorted(one)) for one in self.first.samples)
        return sum(map(zlib.crc32, digests))

    def having(self, *roles: Role) -> list[Epoch]:
        return [epoch for epoch in self.epochs if epoch.role in roles]

    def distinct(self, name: str) -> list[Value]:
        """Return each value that a field has in any epoch, once."""
        values = (value for epoch in self.epochs for value in epoch.column(name))
        return list(dict.fromkeys(filter(None, values)))

    def array(self, value: Value | None) -> np.ndarray | None:
        """Return a value's contents, or None if there was no room to keep them."""
        if value in self._derived:
            return self._derived[value]
        if value is None or value not in self._places:
            return None
        if self._bytes is None:
            self._bytes = np.asarray(np.memmap(self.folder / "values", np.uint8, "r"))
        start, dtype = self._places[value]
        flat = np.frombuffer(self._bytes.data, dtype, math.prod(value.shape), start)
        return flat.reshape(value.shape)

    def is_kept(self, value: Value) -> bool:
        return value in self._places or value in self._derived

    def has_all(self, sample: Sample) -> bool:
        return all(map(self.is_kept, sample.values()))

    def derive(self, array: np.ndarray, dtype: str) -> Value:
        """Keep an array that the check has made from the recorded ones, and return its value."""
        value = value_of(array, dtype)
        self.keep(value, array)
        return value

    def keep(self, value: Value, array: np.ndarray) -> None:
        self._derived[value] = array

    def rewritten(self, samples_of: Callable[[Epoch], list[Sample]]) -> "Record":
        """Return a view of the record in which each epoch has other samples."""
        epochs = [replace(epoch, samples=samples_of(epoch)) for epoch in self.epochs]
        return replace(self, epochs=epochs)

    def shown(self, value: Value | None) -> str:
        """Return a string or a single number as it is, and '' for any other value."""
        array = self.array(value)
        if value is None or array is None:
            return ""
        if value.dtype == TEXT:
            text = array.tobytes().decode(errors="replace")
            return repr(text if len(text) <= 60 else f"{text[:28]}…{text[-28:]}")
        return str(array.reshape(-1)[0]) if array.size == 1 else ""

    @classmethod
    def load(cls, folder: Path) -> "Record":
        record: Record = pickle.loads((folder / "record").read_bytes())
        return record


class Writer:
    """A writer keeps each distinct value once. A large one that finds no room keeps its hash."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.record = Record(folder)
        self._room = min(MOST_KEPT_BYTES, shutil.disk_usage(folder).free // 8)
        self._file = (folder / "values").open("wb")
        self._written = self._file.write(bytes(16))  # an empty file cannot be mapped
        self._limit = self._room
        self._known: dict[Value, Value] = {}

    @property
    def is_full(self) -> bool:
        return self._written > 0.9 * self._room

    def begin_epoch(self) -> None:
        self._limit = min(self._room, self._written + int(WHOLE_EPOCH_SHARE * self._room))

    def add(self, array: np.ndarray, dtype: str) -> Value:
        contiguous = np.asarray(array, order="C")
        value = value_of(contiguous, dtype)
        has_room = array.nbytes <= ALWAYS_KEPT_BYTES or self._written + array.nbytes <= self._limit
        if has_room and value not in self.record._places:
            self.record._places[value] = self._written, array.dtype.str
            self._written += self._file.write(contiguous.reshape(-1).view(np.uint8).data)
            self._written += self._file.write(bytes(-self._written % 8))
        return self._known.setdefault(value, value)

    def close(self) -> None:
        self._file.close()
        (self.record.folder / "record").write_bytes(pickle.dumps(self.record))
