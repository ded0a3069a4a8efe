"""Normalising whole uint8 batches in the main process, on the device where they are needed."""

from collections.abc import Iterator

import torch

from loaderbench.contract import Batch, Epochs, Loader, Settings
from loaderbench.kit.images import MEAN, STD


def normalised(batches: Loader, settings: Settings) -> Loader:
    std = torch.tensor(STD, device=settings.device).view(3, 1, 1)
    scale, shift = 1 / (255 * std), torch.tensor(MEAN, device=settings.device).view(3, 1, 1) / std

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            x = x.to(settings.device, non_blocking=settings.pin)
            yield x.float().mul_(scale).sub_(shift), label, index

    return Epochs(epoch)
