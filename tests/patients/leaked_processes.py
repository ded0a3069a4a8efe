# expect: leaked-processes at leaked_processes.py:10
import subprocess

from common import MENDED, Noise, steps
from torch.utils.data import DataLoader

for step, _ in enumerate(steps(DataLoader(Noise(), 8), 6)):
    if step % 20:
        continue
    helper = subprocess.Popen(["sleep", "60"])
    if MENDED:
        helper.terminate()
        helper.wait()
