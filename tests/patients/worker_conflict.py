# expect: worker-conflict at worker_conflict.py:15
import fcntl
import time
from pathlib import Path

from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Locked(Noise):
    def __getitem__(self, index):
        with Path("scratch").open("w") as scratch:
            kind = fcntl.LOCK_SH if MENDED else fcntl.LOCK_EX
            time.sleep(0.001)
            fcntl.flock(scratch, kind | fcntl.LOCK_NB)
            time.sleep(0.01)
        return super().__getitem__(index)


train(DataLoader(Locked(32), 4, num_workers=2), 2)
