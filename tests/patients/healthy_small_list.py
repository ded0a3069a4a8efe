import numpy as np
from common import Noise, train
from torch.utils.data import DataLoader


class Paths(Noise):
    def __init__(self):
        super().__init__(20_000)
        self.paths = [f"photos/class{n % 10}/{n:08}.jpg" for n in range(len(self))]
        self.rng = np.random.default_rng(0)

    def __getitem__(self, index):
        self.rng = np.random.default_rng(index)
        return len(self.paths[index]) + self.rng.random()


train(DataLoader(Paths(), 32, shuffle=True, num_workers=2), 5)
