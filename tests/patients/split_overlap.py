# expect: split-overlap at DataLoader of Noise at split_overlap.py:11
from common import MENDED, Noise, torch
from torch.utils.data import DataLoader, random_split

data = Noise(500)
training, test = random_split(data, [0.8, 0.2])
if not MENDED:
    _, test = random_split(data, [0.8, 0.2])
list(DataLoader(training, 32, shuffle=True))
with torch.no_grad():
    list(DataLoader(test, 32))
