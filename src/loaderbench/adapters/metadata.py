"""This adapter makes a small feature of each string, which stands in for a user's own work."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from loaderbench.adapters import call
from loaderbench.contract import About, Batch, Data, Loader, Sample, Settings
from loaderbench.kit import read_lines

STRIDE = 16


class Features:
    def __init__(self, lines: Any, data: Data) -> None:
        self.lines, self.labels, self.shape = lines, data.labels, data.shape

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Sample:
        codes = np.frombuffer(self.lines[index].encode(), np.uint8)[::STRIDE]
        x = torch.from_numpy(codes.astype(np.float32).reshape(self.shape))
        return x, self.labels[index], index


class BatchFeatures(Features):
    def __getitems__(self, indices: list[int]) -> list[torch.Tensor]:
        picked = "".join([text[::STRIDE] for text in self.lines.__getitems__(indices)])
        index = np.array(indices, np.int64)
        x = np.frombuffer(picked.encode(), np.uint8).astype(np.float32).reshape(-1, *self.shape)
        return [torch.from_numpy(part) for part in (x, self.labels[index], index)]


class Zeros(Features):
    """This Dataset gives batches of zeros, for a ceiling that holds no strings."""

    def __getitems__(self, indices: list[int]) -> Batch:
        index = np.array(indices, np.int64)
        x, label = np.zeros((len(index), *self.shape), np.float32), self.labels[index]
        return torch.from_numpy(x), torch.from_numpy(label), torch.from_numpy(index)


class Share:
    """This sampler gives each rank its share of an epoch, without padding.

    `DistributedSampler` would repeat samples to give all ranks the same number.
    """

    def __init__(self, length: int) -> None:
        self.length, self.epoch = length, 0
        self.mine = slice(None)
        if dist.is_initialized():
            self.mine = slice(dist.get_rank(), None, dist.get_world_size())

    def __iter__(self) -> Iterator[int]:
        self.epoch += 1
        same_on_all_ranks = torch.Generator().manual_seed(self.epoch)
        yield from torch.randperm(self.length, generator=same_on_all_ranks)[self.mine].tolist()


def adapt_lines(
    about: About,
    container: Callable[..., Any],
    make_loader: Callable[..., Loader],
    data: Data,
    settings: Settings,
) -> Loader:
    """Build the recipe's loader over features of the strings in its Dataset, `container`."""
    lines = container(read_lines(data.paths[0]))
    kind = Zeros if about.bare else BatchFeatures if hasattr(lines, "__getitems__") else Features
    order = {"sampler": Share(len(lines))} if about.distributed else {}
    return call(about, make_loader, data, settings, dataset=kind(lines, data), **order)
