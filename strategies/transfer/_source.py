"""Decoded images in RAM, and the order in which an epoch asks for them."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from loaderbench.contract import Batch, Data, Loader, Settings


class Shuffled:
    """A batch sampler. In the `varying` variant, batches range from an eighth to the full size."""

    def __init__(self, data: Data, settings: Settings) -> None:
        self.items = len(data.labels)
        eighths = (8, 3, 5, 1, 7, 2, 6, 4) if settings.variant == "varying" else (8,)
        self.sizes = [max(1, settings.batch_size * n // 8) for n in eighths]

    def __iter__(self) -> Iterator[list[int]]:
        order = iter(torch.randperm(self.items).tolist())
        for size in itertools.cycle(self.sizes):
            if not (batch := list(itertools.islice(order, size))):
                return
            yield batch


class InMemory:
    def __init__(self, data: Data, dtype: torch.dtype = torch.float32) -> None:
        self.images = torch.from_numpy(np.load(data.paths[0])).to(dtype)
        self.labels = torch.from_numpy(data.labels)

    def __getitems__(self, indices: list[int]) -> Batch:
        index = torch.tensor(indices)
        return self.images.index_select(0, index), self.labels[index], index


def host_batches(
    data: Data, settings: Settings, dtype: torch.dtype = torch.float32, **options: Any
) -> Loader:
    sampling = {"batch_sampler": Shuffled(data, settings), "batch_size": 1, "shuffle": False}
    return settings.dataloader(InMemory(data, dtype), collate_fn=tuple, **sampling, **options)
