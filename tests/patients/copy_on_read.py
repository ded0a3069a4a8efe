# expect: copy-on-read at Captions.splits['train']
import numpy as np
from common import MENDED, Noise, train
from torch.utils.data import DataLoader, Subset


class Captions(Noise):
    def __init__(self):
        super().__init__(200_000)
        captions = [f"{n:0400}" for n in range(len(self))]
        self.splits = {"train": np.array(captions, "S") if MENDED else captions}
        self.never_read = [f"{n:0300}" for n in range(len(self))]

    def __getitem__(self, index):
        return len(self.splits["train"][index])


train(DataLoader(Subset(Captions(), range(200_000)), 256, shuffle=True, num_workers=2))
