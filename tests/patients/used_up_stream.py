# expect: empty-loader at DataLoader of Stream
import time

from common import MENDED
from torch.utils.data import DataLoader, IterableDataset


class Stream(IterableDataset):
    numbers = range(400) if MENDED else iter(range(400))

    def __iter__(self):
        return iter(self.numbers)


loader = DataLoader(Stream(), 8)
for _ in range(3):
    for _ in loader:
        time.sleep(0.01)
