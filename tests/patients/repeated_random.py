# expect: repeated-random at Jittered.rng
import numpy as np
from common import MENDED, Noise, train
from torch.utils.data import DataLoader, get_worker_info


class Jittered(Noise):
    def __init__(self):
        super().__init__()
        self.rng = np.random.default_rng(0)

    def __getitem__(self, index):
        return index + self.rng.random()


def reseed(_):
    get_worker_info().dataset.rng = np.random.default_rng(get_worker_info().seed)


train(DataLoader(Jittered(), 8, num_workers=2, worker_init_fn=reseed if MENDED else None), 1)
