# expect: same-order at DataLoader of Noise at same_order.py
import os
import time

from common import MENDED, Noise
from torch.utils.data import DataLoader, DistributedSampler

sampler = DistributedSampler(Noise(64), int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"]))
loader = DataLoader(sampler.dataset, 8, sampler=sampler)
next(iter(loader))
for epoch in range(3):
    if MENDED:
        sampler.set_epoch(epoch)
    for _ in loader:
        time.sleep(0.01)
