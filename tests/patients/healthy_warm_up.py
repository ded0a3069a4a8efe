import numpy as np
from common import Noise, steps
from torch.utils.data import DataLoader

buffers = []
for _ in steps(DataLoader(Noise(), 8, num_workers=2), 7):
    if len(buffers) < 200:
        buffers.append(np.ones(100_000))
