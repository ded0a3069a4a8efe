# expect: slow-line at costly_call.py:18
import numpy as np
from common import MENDED, Noise, train
from torch.utils.data import DataLoader

SERIES = np.random.default_rng(0).random(2**17)


def ranks(values):
    once = np.argsort(values)
    twice = np.argsort(values[once] + values)
    return np.argsort(values[twice] + values)


class Windows(Noise):
    def __getitem__(self, index):
        start = index % 1000
        return ranks(SERIES[start : start + 32] if MENDED else SERIES)[:32].copy()


train(DataLoader(Windows(), 4, num_workers=1), 6 - 3 * MENDED)
