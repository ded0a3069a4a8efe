# expect: worker-cache at Cached.decoded
import numpy as np
from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Cached(Noise):
    def __init__(self):
        super().__init__()
        self.decoded = {}

    def __getitem__(self, index):
        if MENDED and len(self.decoded) >= 100:
            self.decoded.pop(next(iter(self.decoded)))
        return self.decoded.setdefault(index, np.ones(10_000))[:8]


train(DataLoader(Cached(), 8, num_workers=2), 3)
