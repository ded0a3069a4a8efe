"""The data set, the small model and the training step that all these loops share."""

import numpy as np
import torch
from torch import nn

from loaderbench.contract import Data, Sample, Settings


class Pictures:
    def __init__(self, data: Data) -> None:
        self.pictures = torch.from_numpy(np.load(data.paths[0]))
        self.labels = data.labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Sample:
        return self.pictures[index].float(), self.labels[index], index


class Trainer:
    def __init__(self, settings: Settings) -> None:
        self.device = settings.device
        layers = [nn.Conv2d(3, 8, 4, stride=4), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 16 * 16, 10)]
        self.model = nn.Sequential(*layers).to(self.device)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-3)

    def predict(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x.to(self.device) / 255)

    def step(self, x: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        loss = nn.functional.cross_entropy(self.predict(x), label.to(self.device))
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss
