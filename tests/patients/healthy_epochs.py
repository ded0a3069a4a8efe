import time

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

# Real training with a validation pass, whose predictions are collected and then dropped.
torch.manual_seed(0)
torch.set_num_threads(1)
data = TensorDataset(torch.randn(256, 3, 32, 32), torch.randint(10, (256,)))
layers = torch.nn.Conv2d(3, 32, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(28_800, 10)
model, losses = torch.nn.Sequential(*layers), []
loader, validation = (
    DataLoader(data, 32, shuffle=True, num_workers=1, persistent_workers=True),
    DataLoader(data, 32),
)
for _ in range(15):
    for x, y in loader:
        loss = torch.nn.functional.cross_entropy(model(x), y)
        model.zero_grad()
        loss.backward()
        losses.append(loss.item())
        time.sleep(0.01)
    with torch.no_grad():
        predictions = [model(x) for x, _ in validation]
print("state", sum(losses), torch.rand(1).item(), np.random.get_state()[2], flush=True)
