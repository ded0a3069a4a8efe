# expect: shared-handle at Archive.archive
import numpy as np
from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Archive(Noise):
    def __init__(self):
        super().__init__()
        self.archive = None if MENDED else np.load("all.npz")

    def __getitem__(self, index):
        if self.archive is None:
            self.archive = np.load("all.npz")
        return self.archive[f"arr_{index % 50}"]


np.savez("all.npz", *np.ones((50, 3000)))
train(DataLoader(Archive(), 4, num_workers=2), 1)
