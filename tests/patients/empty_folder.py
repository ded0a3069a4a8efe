# expect: empty-loader at the DataLoader at empty_folder.py
from pathlib import Path

from common import MENDED, train
from torch.utils.data import DataLoader

Path("cat.JPG").touch()


class Photos:
    def __init__(self):
        self.paths = list(Path().glob("*.JPG" if MENDED else "*.jpg"))

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return index


train(DataLoader(Photos(), 8, shuffle=True))
