"""Every array decompressed once, into one block of shared memory that all workers read."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Stored, Volumes, copy_into


class InRam:
    def __init__(self, arrays: Sequence[Stored]) -> None:
        sizes = [math.prod(one.shape) * np.dtype(one.dtype).itemsize for one in arrays]
        *starts, total = itertools.accumulate((size + -size % 8 for size in sizes), initial=0)
        self.starts = dict(zip(arrays, starts, strict=True))
        self.block = torch.empty(total, dtype=torch.uint8).share_memory_()
        for stored in arrays:
            copy_into(self(stored), stored)

    def __call__(self, stored: Stored) -> np.ndarray:
        return np.ndarray(stored.shape, stored.dtype, self.block.numpy(), self.starts[stored])


def make_loader(volumes: Volumes, **options: Any) -> DataLoader:
    return DataLoader(Patches(volumes, InRam(volumes.all_arrays)), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Everything in shared RAM",
    use_when="The uncompressed data fits in RAM and in /dev/shm, and you have no disk for a copy.",
    avoid_when="There are several ranks, as each holds a copy, or runs are short.",
    runs_on="processes",
    holds_data=True,
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings)
