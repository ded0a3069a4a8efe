"""How much `doctor` slows a healthy script whose step is on the CPU.

Run it with no arguments, on an idle machine. It times this file's own training loop, with and
without `doctor` in turn.
"""

import os
import re
import subprocess
import sys
import time

from loaderbench.stats import Noise

PAIRS = 8
STEPS = 400


def train() -> None:
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    torch.set_num_threads(1)
    data = TensorDataset(torch.randn(32 * STEPS, 3, 32, 32), torch.randint(10, (32 * STEPS,)))
    blocks = [layer for _ in range(3) for layer in (nn.LazyConv2d(16, 3), nn.ReLU())]
    model = nn.Sequential(*blocks, nn.Flatten(), nn.LazyLinear(10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    began = time.perf_counter()
    for x, y in DataLoader(data, 32, shuffle=True, num_workers=2):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
    print(f"loop took {time.perf_counter() - began}")


def loop_seconds(prefix: list[str]) -> float:
    output = subprocess.check_output([*prefix, sys.executable, __file__, "train"], text=True)
    return float(re.findall(r"loop took (\S+)", output)[0])


def main() -> None:
    doctor = [sys.executable, "-m", "loaderbench", "doctor", "--html", os.devnull, "--"]
    pairs = [(loop_seconds([]), loop_seconds(doctor)) for _ in range(PAIRS)]
    alone, watched = zip(*pairs, strict=True)
    ratio = Noise([alone, watched]).ratio(watched, alone)
    print(f"Under doctor the loop takes {ratio.value:.3f}× ({ratio.low:.3f} to {ratio.high:.3f}).")


if __name__ == "__main__":
    train() if sys.argv[1:] else main()
