# expect: retained-batches at endless in retained_batches.py
import itertools

from common import MENDED, Noise, train
from torch.utils.data import DataLoader

loader = DataLoader(Noise(width=20_000), 8, num_workers=1)
endless = (
    itertools.chain.from_iterable(itertools.repeat(loader)) if MENDED else itertools.cycle(loader)
)
train(endless, 3, 0.02)
