# expect: growing-container at Gcf.figs
import io

import matplotlib.pyplot as plt
from common import MENDED, Noise, steps
from torch.utils.data import DataLoader

plt.switch_backend("Agg")
for _ in steps(DataLoader(Noise(), 8), 20):
    figure = plt.figure()
    plt.plot([1, 2, 3])
    figure.savefig(io.BytesIO(), format="raw")
    if MENDED:
        plt.close(figure)
