import torch
from common import Noise, steps
from torch.utils.data import DataLoader

model, pending = torch.nn.Linear(16, 1), []
for x in steps(DataLoader(Noise(), 8), 5):
    pending.append(model(x).mean())
    if len(pending) == 16:
        sum(pending).backward()
        pending.clear()
