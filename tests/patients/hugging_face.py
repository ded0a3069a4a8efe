# expect: repeated-random at Noisy.rng
import numpy as np
from common import MENDED, train
from datasets import Dataset
from torch.utils.data import ConcatDataset, DataLoader, Subset


class Noisy:
    def __init__(self):
        self.rng = np.random if MENDED else np.random.RandomState(0)

    def __call__(self, rows):
        return {"x": [x + self.rng.random() for x in rows["x"]]}


noisy = Noisy()
rows = Dataset.from_dict({"x": range(50_000)}).with_transform(noisy.__call__)
train(DataLoader(Subset(ConcatDataset([rows, rows]), range(90_000)), 16, num_workers=2), 3, 0.02)
