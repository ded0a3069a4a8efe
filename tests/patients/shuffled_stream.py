# expect: duplicate-samples at Shuffled
import random

from common import MENDED, torch, train


class Shuffled(torch.utils.data.IterableDataset):
    def __iter__(self):
        first, step = (torch.utils.data.get_worker_info().id, 2) if MENDED else (0, 1)
        numbers = range(first, 1000, step)
        return iter(random.sample(numbers, len(numbers)))


train(torch.utils.data.DataLoader(Shuffled(), 16, num_workers=2), seconds=3)
