"""This change asks a Dataset of arrays or of a table for a whole batch in one call."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from loaderbench.kit.loading import private, seeds
from loaderbench.kit.loading.fingerprints import checksum
from loaderbench.kit.rewriting.pipeline import Change, Pipeline


@dataclass
class Collated:
    """The default collate function passes this batch on as it is."""

    batch: Any


private.default_collate_fn_map[Collated] = lambda samples, **_: samples[0].batch


def _as_collated(value: Any, count: int) -> Any:
    """Return what a Dataset gave for an array of indices, in the form of a collated batch."""
    if isinstance(value, Mapping):
        return {key: _as_collated(part, count) for key, part in value.items()}
    if type(value) in (tuple, list):
        return [_as_collated(part, count) for part in value]
    tensor = value if isinstance(value, torch.Tensor) else torch.from_numpy(np.array(value))
    if tensor.shape[:1] != (count,):
        raise ValueError("a field has no row for each sample")
    return tensor.contiguous()


class _Fetcher:
    def __init__(self, dataset: Any) -> None:
        self._dataset, self._batches, self._works = dataset, 0, True

    def _together(self, indices: list[int]) -> Any:
        """Return the batch, or None if the Dataset's code cannot take an array, or draws."""
        before = seeds.random_state()
        try:
            batch = _as_collated(self._dataset[np.asarray(indices)], len(indices))
        except Exception:  # reading the samples one by one raises what the user should see
            batch = None
        if seeds.random_state() == before:
            return batch
        seeds.set_random_state(before)
        return None

    def __call__(self, indices: list[int]) -> list[Any]:
        batch = self._together(indices) if self._works else None
        self._batches += 1
        if batch is not None and self._batches.bit_count() > 1:
            return [Collated(batch)]
        samples = [self._dataset[index] for index in indices]
        self._works = batch is not None and checksum(batch) == checksum(default_collate(samples))
        return [Collated(batch)] if self._works else samples


class FetchBatches(Change):
    """This change calls `__getitem__` once for each batch, with an array of indices.

    Batches 1, 2, 4, 8 and so on are also read one sample at a time. If one differs, all later ones
    are read that way. It needs torch's default collate function.

    >>> rows = torch.utils.data.TensorDataset(torch.arange(4))
    >>> list(DataLoader(rewritten(rows, FetchBatches()), 4))
    [[tensor([0, 1, 2, 3])]]
    """

    label, order, needs_default_collate = "batches", 30, True

    def apply(self, pipeline: Pipeline) -> None:
        pipeline.fetch_batch = _Fetcher(pipeline.dataset)
