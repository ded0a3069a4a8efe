# expect: open-files at open_files.py
import os

from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Shards(Noise):
    def __getitem__(self, index):
        descriptor = os.open(__file__, os.O_RDONLY)
        first = os.read(descriptor, 1)[0]
        if MENDED:
            os.close(descriptor)
        return first


train(DataLoader(Shards(), 2, num_workers=1), 5, 0.03)
