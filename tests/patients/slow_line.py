# expect: slow-line at slow_line.py:
import gc

from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Tidy(Noise):
    def __getitem__(self, index):
        sample = super().__getitem__(index)
        if not MENDED:
            gc.collect()
        return sample


train(DataLoader(Tidy(), 2, num_workers=1), 6 - 3 * MENDED)
