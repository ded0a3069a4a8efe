# expect: profiler at profiler.py:
import torch
from common import MENDED, Noise, steps
from torch.utils.data import DataLoader

schedule = torch.profiler.schedule(wait=1, warmup=1, active=3, repeat=1) if MENDED else None
with torch.profiler.profile(schedule=schedule) as profiler:
    for x in steps(DataLoader(Noise(), 2), 3):
        x.sum()
        profiler.step()
