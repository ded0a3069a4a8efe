# expect: odd-batch at field ['label'] of sample 0 of Tiles
import torch
from common import MENDED, train
from torch.utils.data import DataLoader


class Tiles:
    def __len__(self):
        return 400

    def __getitem__(self, index):
        return {"image": torch.ones(4), "label": -1 if MENDED else None}


train(DataLoader(Tiles(), 8))
