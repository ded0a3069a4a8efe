# expect: bad-sample at sample 123 of Native
import ctypes
import resource

from common import MENDED, Noise, train
from torch.utils.data import DataLoader

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


class Native(Noise):
    def __getitem__(self, index):
        if index == 123 and not MENDED:
            ctypes.string_at(0)
        return super().__getitem__(index)


train(DataLoader(Native(), 8, num_workers=2))
