# expect: worker-overhead at DataLoader of TensorDataset
import torch
from common import MENDED, train
from torch.utils.data import DataLoader, TensorDataset

table = TensorDataset(torch.ones(100_000, 4))
train(DataLoader(table, 2, num_workers=0 if MENDED else 2), 3, 0)
