# expect: stuck-sample at __getitem__ at stuck_sample.py
from contextlib import suppress
from pathlib import Path

from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Retrying(Noise):
    def __getitem__(self, index):
        path, password = f"{index}.npy", "not.shown"
        while True:
            with suppress(ZeroDivisionError):
                return len(path + password) / (index - 200)
            index += MENDED


Path("200.npy").touch()
train(DataLoader(Retrying(), 8, num_workers=1))
