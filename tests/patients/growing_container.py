# expect: growing-container at Logger.history
import collections

import numpy as np
from common import MENDED, Noise, steps
from torch.utils.data import DataLoader


class Logger:
    def __init__(self):
        self.history = collections.deque(maxlen=1000) if MENDED else []


logger = Logger()
for step, _ in enumerate(steps(DataLoader(Noise(), 8), 3)):
    logger.history.append({"step": step, "weights": np.ones(1000 if MENDED else 40_000)})
