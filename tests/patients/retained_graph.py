# expect: retained-graph at running in main()
import torch
from common import MENDED, Noise, steps
from torch.utils.data import DataLoader


def main():
    model, running = torch.nn.Linear(16, 1), 0
    for x in steps(DataLoader(Noise(), 8), 3, 0.005):
        loss = model(x).mean()
        loss.backward()
        running += loss.item() if MENDED else loss


main()
