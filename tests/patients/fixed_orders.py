"""Orders that may well be meant. Only the first loader is worth a mention."""

import torch
from common import Noise
from torch.utils.data import DataLoader, DistributedSampler

by_length = DataLoader(Noise(64), batch_sampler=torch.randperm(64).view(8, 8))
in_order = DataLoader(Noise(64), 8)
one_rank = DataLoader(Noise(64), 8, sampler=DistributedSampler(Noise(64), 2, 0, shuffle=False))
validation = DataLoader(Noise(64), 8, shuffle=True)
peeked_at = DataLoader(Noise(64), 32, shuffle=True)
for _ in range(4):
    for loader in (by_length, in_order, one_rank):
        list(loader)
    with torch.no_grad():
        torch.manual_seed(0)
        list(validation)
    torch.manual_seed(0)
    next(iter(peeked_at))
