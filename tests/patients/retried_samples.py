# expect: bad-sample at of Lines, lines/0.npy
import numpy as np
from common import MENDED, Noise, train
from torch.utils.data import DataLoader

np.save("0.npy", np.ones(4))


class Lines(Noise):
    def __getitem__(self, index):
        try:
            return np.load("0.npy" if MENDED else "lines/0.npy")
        except OSError:
            return self[(index + 1) % len(self)]


train(DataLoader(Lines(16), 8), pause=0.03)
