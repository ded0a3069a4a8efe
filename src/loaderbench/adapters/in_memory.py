"""These adapters supply the training loops' small model, and the batch order for GPU transfers."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from loaderbench.adapters import adapt, indices
from loaderbench.contract import About, Data, Loader, Settings

Recipe = Callable[..., Any]


def _rows(data: Data) -> dict[str, Any]:
    return {
        "rows": torch.from_numpy(np.load(data.paths[0])),
        "labels": torch.from_numpy(indices(data)),
    }


def adapt_training(about: About, make_loader: Recipe, data: Data, settings: Settings) -> Loader:
    device, labels = settings.device, torch.from_numpy(data.labels)
    layers = [nn.Conv2d(3, 8, 4, stride=4), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 16 * 16, 10)]
    network = nn.Sequential(*layers).to(device)
    optimizer = torch.optim.SGD(network.parameters(), lr=1e-3)

    def model(x: torch.Tensor) -> torch.Tensor:
        return network(x.to(device) / 255)

    def step(x: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
        loss = nn.functional.cross_entropy(model(x), labels[index].to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return adapt(about, make_loader, data, settings, model=model, step=step, **_rows(data))


class _Shuffled:
    """This batch sampler shuffles.

    In the `varying` variant, batches range from an eighth to the full size.
    """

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


def adapt_transfer(about: About, make_loader: Recipe, data: Data, settings: Settings) -> Loader:
    order = _Shuffled(data, settings)
    return adapt(about, make_loader, data, settings, batch_sampler=order, **_rows(data))
