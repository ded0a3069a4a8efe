"""The recipes share this Dataset of patches."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from loaderbench.kit.draws import Key
from loaderbench.kit.files.errors import reading
from loaderbench.kit.patches import USUAL_CHUNK_CACHE, Stored, Volumes, open_array, reading_array

MOST_OPEN = 64


def _kept_open(stored: Stored) -> Any:
    return open_array(stored, keep=True, rdcc_nbytes=USUAL_CHUNK_CACHE)


class Patches(Dataset):
    """This Dataset gives a patch and its label for each key of a `SeededSampler`.

    `ThreadLoader` takes it too.

    Each process calls `open(stored)` for itself, and keeps the 64 arrays that it used last.

    >>> x, label = Patches(scans)[0, 7]
    """

    def __init__(self, volumes: Volumes, open: Callable[[Stored], Any] = _kept_open) -> None:
        self.volumes, self.open = volumes, open
        self._kept: dict[int, Callable[[Stored], Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    def __len__(self) -> int:
        return len(self.volumes)

    @property
    def example(self) -> tuple[np.ndarray, int]:
        return np.empty(self.volumes.shape, np.float32), 0

    def read_into(self, key: Key, out: Sequence[np.ndarray]) -> None:
        if os.getpid() not in self._kept:  # a handle must not cross a fork
            self._kept = {os.getpid(): functools.lru_cache(MOST_OPEN)(self.open)}
        for stored, region, view in self.volumes.windows(key, out[0]):
            with reading(stored.place):
                array = self._kept[os.getpid()](stored)
            with reading_array(stored):
                view[...] = array[region]
        out[1][...] = self.volumes.labels[key[0]]

    def __getitem__(self, key: Key) -> tuple[np.ndarray, int]:
        x, label = self.example[0], np.empty((), np.int64)
        self.read_into(key, (x, label))
        return x, int(label)
