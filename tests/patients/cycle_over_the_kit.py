# expect: retained-batches at endless in cycle_over_the_kit.py
import itertools

from common import MENDED, Noise, train

from loaderbench.kit import DataLoader

loader = DataLoader(Noise(2**14, 2**16), 4, num_workers=2)
endless = loader if MENDED else itertools.cycle(loader)
train(endless, 8, 0.03)
