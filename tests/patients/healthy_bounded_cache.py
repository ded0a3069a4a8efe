import functools

import numpy as np
from common import Noise, train
from torch.utils.data import DataLoader


@functools.lru_cache(maxsize=300)
def decode(index):
    return np.ones(20_000)


class Cached(Noise):
    def __getitem__(self, index):
        return decode(index)[:8]


train(DataLoader(Cached(), 8, shuffle=True, num_workers=2), 5)
