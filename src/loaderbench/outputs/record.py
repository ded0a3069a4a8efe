"""The samples that a loader gave in a few epochs, with their values on disk."""

import hashlib
import math
import pickle
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

TEXT = "str"
"""The dtype of strings, and of all else that is no number."""
MOST_KEPT_BYTES = 2**30
ALWAYS_KEPT_BYTES = 256
SKETCH_BLOCKS = 16


class Value(NamedTuple):
    """One field of one sample. Two are equal exactly if their contents are."""

    dtype: str
    shape: tuple[int, ...]
    digest: bytes


Sample = dict[str, Value]


@dataclass
class Epoch:
    samples: list[Sample] = field(default_factory=list)
    ended: bool = False
    indices: list[Any] = field(default_factory=list)
    """Of each sample in its Dataset, where that is known."""

    def column(self, name: str) -> list[Value | None]:
        return [sample.get(name) for sample in self.samples]

    def contents(self, names: list[str]) -> list[tuple[Value | None, ...]]:
        return [tuple(map(sample.get, names)) for sample in self.samples]


def value_of(array: np.ndarray, dtype: str) -> Value:
    digest = hashlib.sha1(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).digest()
    return Value(dtype, array.shape, digest[:12])


def sketch_of(array: np.ndarray) -> np.ndarray:
    """The means of a few blocks. Arrays that are close have sketches that are as close."""
    flat = array.real.reshape(-1)
    if not np.isfinite(flat).all():
        flat = np.where(np.isfinite(flat), flat, 0)
    if len(flat) <= SKETCH_BLOCKS:
        return np.concatenate([flat, np.zeros(SKETCH_BLOCKS - len(flat))])
    edges = np.arange(SKETCH_BLOCKS + 1) * len(flat) // SKETCH_BLOCKS
    return np.add.reduceat(flat, edges[:-1], dtype=np.float64) / np.diff(edges)


@dataclass
class Record:
    folder: Path
    epochs: list[Epoch] = field(default_factory=list)
    """The second has the first one's seed for each sample, and another seed for all else. The third
    has other seeds for the samples too. It is missing if no sample drew a random number."""
    draws: dict[int, int] = field(default_factory=dict)
    """By a sample's index, a mark of where its reading left the global generators."""
    batch_fields: set[str] = field(default_factory=set)
    """Fields with one value for a whole batch, which each of its samples is given."""
    stacked_fields: set[str] = field(default_factory=set)
    """Fields whose samples came as the rows of one array, and so may be padded."""
    batch_samples: int = 0
    drops_some: bool = False
    """Whether `drop_last` may have left samples out."""
    length: int | None = None
    """Of its sampler."""
    stream_workers: int = 0
    """How many workers each read a copy of an iterable Dataset."""
    is_rebuilt: bool = False
    """Whether it is an iterator, which was made anew for each epoch."""
    _places: dict[Value, tuple[int, str]] = field(default_factory=dict)
    _sketches: dict[Value, np.ndarray] = field(default_factory=dict)
    _bytes: np.ndarray | None = None

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(name for sample in self.epochs[0].samples for name in sample))

    def array(self, value: Value) -> np.ndarray | None:
        """None if there was no room to keep it."""
        if value not in self._places:
            return None
        if self._bytes is None:
            self._bytes = np.asarray(np.memmap(self.folder / "values", np.uint8, "r"))
        start, dtype = self._places[value]
        flat = np.frombuffer(self._bytes.data, dtype, math.prod(value.shape), start)
        return flat.reshape(value.shape)

    def sketch(self, value: Value) -> np.ndarray:
        if value not in self._sketches:
            array = self.array(value)
            assert array is not None
            self._sketches[value] = sketch_of(array)
        return self._sketches[value]

    def shown(self, value: Value | None) -> str:
        """A string or a single number as it is, and otherwise ''."""
        array = self.array(value) if value else None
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
    """Keeps each distinct value once. Of large ones that find no room, it keeps the sketch."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.record = Record(folder)
        self._room = min(MOST_KEPT_BYTES, shutil.disk_usage(folder).free // 8)
        self._file = (folder / "values").open("wb")
        self._written = self._file.write(bytes(16))  # an empty file cannot be mapped
        self._known: dict[Value, Value] = {}

    def add(self, array: np.ndarray, dtype: str) -> Value:
        contiguous = np.asarray(array, order="C")
        value = value_of(contiguous, dtype)
        if value not in self._known:
            if array.nbytes <= ALWAYS_KEPT_BYTES or self._written + array.nbytes <= self._room:
                self.record._places[value] = self._written, array.dtype.str
                self._written += self._file.write(contiguous.reshape(-1).view(np.uint8).data)
                self._written += self._file.write(bytes(-self._written % 8))
            else:
                self.record._sketches[value] = sketch_of(contiguous)
        return self._known.setdefault(value, value)

    def close(self) -> None:
        self._file.close()
        (self.record.folder / "record").write_bytes(pickle.dumps(self.record))
