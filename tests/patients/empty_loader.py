# expect: empty-loader at DataLoader of Noise at empty_loader.py
from common import MENDED, Noise, train
from torch.utils.data import DataLoader

train(DataLoader(Noise(24), 32, drop_last=not MENDED))
