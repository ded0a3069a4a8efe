# expect: page-cache at tokens.bin
import numpy as np
from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Tokens(Noise):
    def __getitem__(self, index):
        if MENDED:
            return np.fromfile("tokens.bin", np.uint8, 2**16, offset=index * 2**16).max()
        return tokens[index].max()


np.ones((3000, 2**16), np.uint8).tofile("tokens.bin")
tokens = np.memmap("tokens.bin", mode="r", shape=(3000, 2**16))
train(DataLoader(Tokens(3000), 16), 5)
