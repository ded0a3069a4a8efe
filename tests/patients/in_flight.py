# expect: in-flight at DataLoader of Noise at in_flight.py
from common import MENDED, Noise, train
from torch.utils.data import DataLoader

train(
    DataLoader(Noise(width=250_000), 4, num_workers=2, prefetch_factor=1 if MENDED else 16),
    pause=0.05,
)
