# expect: oversubscription at torch
import os

import torch
from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Filtered(Noise):
    def __getitem__(self, index):
        return (torch.ones(1500, 1500) @ torch.ones(1500, 1500))[0]


def set_threads(_):
    torch.set_num_threads(1 if MENDED else 8 * len(os.sched_getaffinity(0)))


train(DataLoader(Filtered(), 1, num_workers=2, worker_init_fn=set_threads), 3, 0.3 if MENDED else 0)
