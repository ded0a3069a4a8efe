# expect: worker-cache at frame in cached_frames.py
import functools

import torch
from common import MENDED, Noise, train
from torch.utils.data import DataLoader


@functools.lru_cache(4 if MENDED else None)
def frame(index):
    return torch.ones(3, 240, 320)


class Frames(Noise):
    def __getitem__(self, index):
        return frame(index)[:, :8, :8]


train(DataLoader(Frames(), 2, num_workers=1), 10, 0.05)
