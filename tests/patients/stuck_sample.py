# expect: stuck-sample at __getitem__ at stuck_sample.py
from contextlib import suppress

from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Retrying(Noise):
    def __getitem__(self, index):
        while True:
            with suppress(ZeroDivisionError):
                return 1 / (index - 200)
            index += MENDED


train(DataLoader(Retrying(), 8, num_workers=1))
