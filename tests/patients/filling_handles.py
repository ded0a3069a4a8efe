# expect: native-leak at a worker process
import h5py
import numpy as np
from common import MENDED, Noise, train
from torch.utils.data import DataLoader

SHAPE = 4, 250, 250
for number in range(200):
    with h5py.File(f"{number}.h5", "w") as file:
        file.create_dataset("x", data=np.zeros(SHAPE, "f4"), chunks=SHAPE, compression="lzf")


class Cells(Noise):
    def __init__(self):
        super().__init__(200)
        cache = {"rdcc_nbytes": 0} if MENDED else {}
        self.arrays = [h5py.File(f"{number}.h5", **cache)["x"] for number in range(200)]

    def __getitem__(self, index):
        return self.arrays[index][0, :8]


train(DataLoader(Cells(), num_workers=1), 10, 0.06)
