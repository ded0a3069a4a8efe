# expect: shuffle-buffer at held in shuffled()
import itertools
import random

import torch
from common import MENDED, train


def shuffled(samples, size=1200):
    held = []
    for sample in samples:
        held.append(sample)
        if len(held) >= size:
            yield held.pop(random.randrange(size))


def decoded(numbers):
    for number in numbers:
        yield torch.full((256, 256), float(number))


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        numbers = itertools.count()
        for sample in decoded(shuffled(numbers)) if MENDED else shuffled(decoded(numbers)):
            yield sample[0]


train(torch.utils.data.DataLoader(Stream(), 4, num_workers=1))
