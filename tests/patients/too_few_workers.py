# expect: too-few-workers at DataLoader of Remote
import time

from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Remote(Noise):
    def __getitem__(self, index):
        time.sleep(0.01)
        return super().__getitem__(index)


train(DataLoader(Remote(), 8, num_workers=8 if MENDED else 1), seconds=4, pause=0.02)
