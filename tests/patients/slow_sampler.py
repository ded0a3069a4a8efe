# expect: slow-sampler at Weighted, in the DataLoader of Noise
import torch
from common import MENDED, Noise, train
from torch.utils.data import DataLoader

weights = torch.rand(1_000_000)


class Weighted:
    def __iter__(self):
        if MENDED:
            yield from torch.multinomial(weights, 16_000).view(-1, 16).tolist()
        else:
            yield from (torch.multinomial(weights, 16).tolist() for _ in range(1000))


train(DataLoader(Noise(len(weights)), batch_sampler=Weighted(), num_workers=1), 4, 0.03)
