# expect: growing-container at firsts in kept_views.py
import torch
from common import MENDED, Noise, steps
from torch.utils.data import DataLoader

firsts = []
for _ in steps(DataLoader(Noise(), 8), 7):
    hidden = torch.ones(1000, 100)
    firsts.append(hidden[0].clone() if MENDED else hidden[0])
