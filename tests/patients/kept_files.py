# expect: open-files at kept_files.py
from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Shards(Noise):
    def __init__(self):
        super().__init__()
        self.readers = []

    def __getitem__(self, index):
        self.readers.append(open(__file__, "rb"))  # noqa: SIM115
        first = self.readers[-1].read(1)[0]
        if MENDED:
            self.readers.pop().close()
        return first


train(DataLoader(Shards(), 2, num_workers=1), 5, 0.03)
