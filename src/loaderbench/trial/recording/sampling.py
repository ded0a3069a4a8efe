"""This module notes which indices a loader's batch sampler gives, and can give them again."""

import numbers
import random
from collections import deque
from collections.abc import Iterator
from typing import Any

from torch.utils import data

Batches = list[list[Any]]

UNGROUPED = (data.RandomSampler, data.WeightedRandomSampler, data.SubsetRandomSampler)
"""Any samples of these samplers can share a batch, which is not so for buckets by shape."""


class NotedBatches:
    """This stand-in for a batch sampler passes on all that a subclass of DataLoader asks of it."""

    def __init__(self, sampler: Any) -> None:
        self.noted_sampler = sampler
        self.noted: deque[Any] = deque()
        """These batches of indices have been given out, and their samples have not arrived."""
        self.replayed: Batches = []
        """The next pass begins with these batches."""
        self.passes = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("noted_sampler"), name)

    def __len__(self) -> int:
        return len(self.noted_sampler)

    def __iter__(self) -> Iterator[Any]:
        noted = self.noted = deque[Any]()
        self.passes += 1
        for source in (self.replayed, self.noted_sampler):
            for indices in source:
                noted.append(indices.copy() if isinstance(indices, list) else indices)
                yield indices


def plain_indices(batches: Batches, sizes: list[int]) -> list[Any]:
    """Return one index for each sample, or none if the batches do not have one for each."""
    lists = [batch.tolist() if hasattr(batch, "tolist") else batch for batch in batches]
    if [len(one) if isinstance(one, list | tuple) else -1 for one in lists] != sizes:
        return []
    keys = [key[0] if isinstance(key, tuple) else key for batch in lists for key in batch]
    return keys if all(isinstance(key, numbers.Integral | str) for key in keys) else []


def regrouped(loader: Any, batches: Batches, seed: int) -> Batches:
    """Deal the indices into new batches, so that what a batch mixes is drawn anew as well."""
    is_shuffled = isinstance(loader.sampler, UNGROUPED) or (
        isinstance(loader.sampler, data.DistributedSampler) and loader.sampler.shuffle
    )
    if not (loader.batch_size and is_shuffled):
        return batches
    indices = [index for batch in batches for index in batch]
    random.Random(seed).shuffle(indices)
    return [[indices.pop() for _ in batch] for batch in batches]
