# expect: fork-hang at __getitem__
import threading
import time

from common import MENDED, Noise, train
from torch.utils.data import DataLoader

lock = threading.Lock()


class Guarded(Noise):
    def __getitem__(self, index):
        with lock:
            return index


def upload():
    with lock:
        time.sleep(1)


uploader = threading.Thread(target=upload)
uploader.start()
time.sleep(0.1)
if MENDED:
    uploader.join()
train(DataLoader(Guarded(), 8, num_workers=2), 1)
