# expect: sorted-classes at DataLoader of TensorDataset
import torch
from common import MENDED, steps
from torch.utils.data import DataLoader, TensorDataset

data = TensorDataset(torch.randn(300, 4), torch.arange(300) // 100)
model = torch.nn.Linear(4, 3)
for x, y in steps(DataLoader(data, 20, shuffle=MENDED)):
    torch.nn.functional.cross_entropy(model(x), y).backward()
