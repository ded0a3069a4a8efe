# expect: odd-batch at field [1] of batch 16 of
import torch
from common import MENDED, steps
from torch.utils.data import DataLoader, TensorDataset

labels = torch.arange(400) % 10
labels[250] = 9 if MENDED else 10
for x, y in steps(DataLoader(TensorDataset(torch.ones(400, 10), labels), 16)):
    torch.nn.functional.cross_entropy(x, y)
