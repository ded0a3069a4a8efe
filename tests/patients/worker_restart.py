# expect: worker-restart at DataLoader of Noise at worker_restart.py
import time

from common import MENDED, Noise, train
from torch.utils.data import DataLoader


def connect(_):
    time.sleep(0.5)


train(
    DataLoader(Noise(160), 8, num_workers=2, worker_init_fn=connect, persistent_workers=MENDED), 4
)
