# expect: same-order at DataLoader of Noise at reseeded_order.py
import time

import torch
from common import MENDED, Noise

from loaderbench.kit import DataLoader

loader = DataLoader(Noise(64), 8, shuffle=True)
for epoch in range(4):
    torch.manual_seed(7 + epoch * MENDED)
    for _ in loader:
        time.sleep(0.01)
