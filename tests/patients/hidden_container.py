# expect: growing-container at hidden_container.py:
from common import MENDED, Noise, steps
from torch.utils.data import DataLoader


def recorder():
    seen = []
    return lambda item: seen.append(len(item) if MENDED else item)


record = recorder()
for _ in steps(DataLoader(Noise(), 8), 7):
    record(b"x" * 400_000)
