# expect: native-leak at garbage_in_cycles.py:19
import gc

import torch
from common import MENDED, Noise, steps
from torch.utils.data import DataLoader

gc.set_threshold(10**8)  # as rare as collections of old objects are on a large heap


class Reader:
    def __init__(self):
        self.buffer = torch.ones(200_000)
        if not MENDED:
            self.itself = self


for _ in steps(DataLoader(Noise(), 8), 12, 0.03):
    Reader()
