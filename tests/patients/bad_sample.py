# expect: bad-sample at sample 57 of Readings, 057.npy
import numpy as np
from common import MENDED, train
from torch.utils.data import DataLoader, Subset

for number in range(200):
    np.save(f"{number:03}.npy", np.ones(100))
for name in () if MENDED else ("057.npy", "180.npy"):
    with open(name, "r+b") as file:
        file.truncate(300)


class Readings:
    def __len__(self):
        return 200

    def __getitem__(self, index):
        path = f"{index:03}.npy"
        return np.load(path)


train(
    DataLoader(Subset(Readings(), [*range(3, 200), 0, 1, 2]), 8, num_workers=1, prefetch_factor=1),
    pause=0.03,
)
