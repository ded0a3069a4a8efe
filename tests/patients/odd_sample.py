# expect: odd-batch at field ['image'] of sample 43 of Photos, 43.png
import torch
from common import MENDED, train

from loaderbench.kit import DataLoader


class Photos:
    def __init__(self):
        self.names = [f"{number}.png" for number in range(400)]

    def __len__(self):
        return 400

    def __getitem__(self, index):
        return {"image": torch.ones(1 if index == 43 and not MENDED else 3, 4, 4), "label": 1}


train(DataLoader(Photos(), 8, num_workers=2))
