"""This module has a small real model to train, whose many small calls each need the GIL."""

import statistics
from collections.abc import Callable

import torch
from torch import nn

from loaderbench.contract import Settings

WIDTH, CLASSES = 64, 10
LONE_STEPS = 20


class ModelStep:
    """A model step runs forward, backward and an update, on a few values of each sample."""

    def __init__(self, settings: Settings, clock: Callable[[], float]) -> None:
        batch_size, device, depth = settings.batch_size, settings.device, settings.model_layers
        self._device, self._clock = device, clock
        blocks = [(nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.GELU()) for _ in range(depth)]
        layers = [layer for block in blocks for layer in block]
        self._model = nn.Sequential(*layers, nn.Linear(WIDTH, CLASSES)).to(device)
        self._busy, self.steps = 0.0, 0
        x, label = torch.rand(batch_size, WIDTH), torch.zeros(batch_size, dtype=torch.int64)
        lone = []
        for _ in range(LONE_STEPS):
            self(x.to(device), label)
            lone.append(self.take_busy_seconds())
        self.lone_s = statistics.median(lone)
        """A step takes this many seconds with no loader beside it."""

    def __call__(self, x: torch.Tensor, label: torch.Tensor) -> None:
        began = self._clock()
        flat = x.detach().reshape(len(x), -1)
        features = flat[:, torch.arange(WIDTH, device=flat.device) % flat.shape[1]]
        scores = self._model(features.float().nan_to_num().tanh())
        nn.functional.cross_entropy(scores, (label % CLASSES).to(self._device)).backward()
        with torch.no_grad():  # torch.optim would import the compiler, which takes seconds
            for parameter in self._model.parameters():
                assert parameter.grad is not None
                parameter.sub_(parameter.grad, alpha=1e-3)
                parameter.grad = None
        if self._device == "cuda":
            torch.cuda.synchronize()
        self._busy += self._clock() - began
        self.steps += 1

    def take_busy_seconds(self) -> float:
        """Return the time spent in steps since the last call, and reset the count of steps."""
        busy, self._busy, self.steps = self._busy, 0.0, 0
        return busy
