"""A DataLoader over this rank's share of each epoch."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed as dist

from loaderbench.contract import Loader, Settings


class Share:
    """Like `DistributedSampler`, which would repeat samples to give all ranks the same number."""

    def __init__(self, length: int) -> None:
        self.length, self.epoch = length, 0
        alone = not dist.is_initialized()
        self.mine = slice(None) if alone else slice(dist.get_rank(), None, dist.get_world_size())

    def __iter__(self) -> Iterator[int]:
        self.epoch += 1
        same_on_all_ranks = torch.Generator().manual_seed(self.epoch)
        yield from torch.randperm(self.length, generator=same_on_all_ranks)[self.mine].tolist()


def split(dataset: Any, settings: Settings, **options: Any) -> Loader:
    return settings.dataloader(dataset, shuffle=False, sampler=Share(len(dataset)), **options)
