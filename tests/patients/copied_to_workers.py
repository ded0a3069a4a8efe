# expect: copied-to-workers at Features.table
import numpy as np
import torch
from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Features(Noise):
    def __init__(self):
        super().__init__()
        table = np.ones((len(self), 250), np.float32)
        self.table = torch.from_numpy(table).share_memory_() if MENDED else table

    def __getitem__(self, index):
        return self.table[index]


if __name__ == "__main__":
    train(DataLoader(Features(), 8, num_workers=1, multiprocessing_context="spawn"), 1)
