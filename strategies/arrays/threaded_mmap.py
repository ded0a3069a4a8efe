"""The kit's threads, with each file mapped once and converted straight from the page cache.

It saves the read's copy from the second epoch on. Files beyond the limit on mappings are read.
"""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from loaderbench.kit import borrow_array, centre_crop, read_array, reading
from loaderbench.kit.tensors import is_torch_compatible, to_tensor
from loaderbench.kit.threads import ThreadLoader

MOST_MAPS = 30_000
"""Linux allows a process 65,530 mappings by default. Share this among your data sets."""


def map_npy(path: str, key: str | None) -> np.ndarray | None:
    """None if torch cannot use the bytes as they are. NumPy's own map would hold the file open."""
    like = read_array(path, key, mmap_mode="c")
    if not (isinstance(like, np.memmap) and is_torch_compatible(like)):
        return None
    raw = torch.from_file(path, shared=False, size=os.path.getsize(path), dtype=torch.uint8)
    return np.ndarray(like.shape, like.dtype, raw.numpy(), like.offset, like.strides)


class MappedFiles:
    def __init__(
        self,
        paths: Sequence[str],
        labels: np.ndarray,
        shape: tuple[int, ...],
        key: str | None = None,
    ) -> None:
        self.paths, self.labels, self.shape, self.key = paths, labels, shape, key
        self.example = np.empty(shape, np.float32), 0
        self.crops: dict[int, torch.Tensor] = {}

    def __len__(self) -> int:
        return len(self.paths)

    def crop(self, index: int) -> torch.Tensor:
        path = self.paths[index]
        with reading(path):
            mapped = map_npy(path, self.key) if index < MOST_MAPS else None
            if mapped is None:
                return to_tensor(centre_crop(borrow_array(path, self.key), self.shape))
            self.crops[index] = torch.from_numpy(centre_crop(mapped, self.shape))
        return self.crops[index]

    def read_into(self, index: int, out: list[np.ndarray]) -> None:
        crop = self.crops[index] if index in self.crops else self.crop(index)
        torch.from_numpy(out[0]).copy_(crop)
        out[1][...] = self.labels[index]


def make_loader(
    paths: Sequence[str],
    labels: np.ndarray,
    shape: tuple[int, ...],
    key: str | None = None,
    **options: Any,
) -> ThreadLoader:
    return ThreadLoader(MappedFiles(paths, labels, shape, key), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters import adapt
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Threads on files that stay mapped",
    use_when="Up to 30,000 npy files fit in the page cache, and you train for many epochs.",
    avoid_when="The files do not stay in RAM, or may be rewritten while you train.",
    runs_on="threads",
    most_items=30_000,
)


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse("npz files")
    return adapt(ABOUT, make_loader, data, settings)
