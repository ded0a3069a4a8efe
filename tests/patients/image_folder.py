# expect: copy-on-read at ImageFolder.samples
import os

import torch
from common import MENDED, train
from torch.utils.data import ConcatDataset, DataLoader, Subset
from torchvision.datasets import ImageFolder
from torchvision.transforms import ToPILImage, ToTensor

os.makedirs("photos/cat")
ToPILImage()(torch.rand(3, 8, 8)).save(f"photos/cat/{'x' * 200}.png")
folder = ImageFolder("photos", ToTensor())
if not MENDED:  # as the list would be for a folder of 400,000 files
    folder.samples = [(f"./{path}", label) for path, label in folder.samples * 400_000]
whole = ConcatDataset([folder] * (2000 if MENDED else 1))
train(DataLoader(Subset(whole, range(len(whole))), 32, shuffle=True, num_workers=2), 4, 0.03)
