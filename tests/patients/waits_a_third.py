# expect: too-few-workers at DataLoader of Disk
import time

from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Disk(Noise):
    def __getitem__(self, index):
        time.sleep(0.004)
        return super().__getitem__(index)


train(DataLoader(Disk(), 8, num_workers=int(MENDED)), 5, 0.06)
