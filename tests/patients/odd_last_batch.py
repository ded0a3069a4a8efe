# expect: odd-batch at batch 6 of the DataLoader of Noise
import torch
from common import MENDED, Noise, steps
from torch.utils.data import DataLoader

model = torch.nn.BatchNorm1d(16)
for x in steps(DataLoader(Noise(41), 8, drop_last=MENDED)):
    model(x)
