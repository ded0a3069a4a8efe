"""How much `doctor` slows a healthy script whose step is on the CPU.

Whole runs can differ by more than the cost in question. So this file's own training loop is
started twice, once under `doctor`, and the two trees take turns in short stretches. `doctor`'s
timers also run while it is paused, which can only overstate its cost. Run it on an idle machine,
with the number of launches or with no argument.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil

from loaderbench.report.stats import mean_range
from loaderbench.system.keeper import supervised

LAUNCHES = 20
TURNS = 50
STRETCH_S = 0.25
SAMPLES = 12_800
STEADY_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}
"""glibc otherwise moves these as it goes, so that launches differ in their page faults."""


def train(counter_path: str) -> None:
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    torch.set_num_threads(1)
    data = TensorDataset(torch.randn(SAMPLES, 3, 32, 32), torch.randint(10, (SAMPLES,)))
    blocks = [layer for _ in range(3) for layer in (nn.LazyConv2d(16, 3), nn.ReLU())]
    model = nn.Sequential(*blocks, nn.Flatten(), nn.LazyLinear(10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    counter = np.memmap(counter_path, np.int64)
    loader = DataLoader(data, 32, shuffle=True, num_workers=2)
    while True:
        for x, y in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
            counter[0] += 1


class Script:
    """The training loop, paused at its first step."""

    def __init__(self, prefix: list[str], stack: ExitStack) -> None:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "counter")
        self.steps, self.seconds = np.memmap(path, np.int64, "w+", shape=1), 0.0
        command = [*prefix, sys.executable, __file__, str(path)]
        keeper = stack.enter_context(supervised(command, stdout=subprocess.DEVNULL))
        self.root = psutil.Process(keeper.pid)
        while not self.steps[0] and keeper.poll() is None:
            time.sleep(0.005)
        self.pause()
        self.steps[0] = 0

    def pause(self) -> None:
        self.tree = self.root.children(recursive=True)
        for process in self.tree:
            with suppress(psutil.Error):
                process.suspend()

    def take_turn(self) -> None:
        began = time.perf_counter()
        for process in reversed(self.tree):
            with suppress(psutil.Error):
                process.resume()
        time.sleep(STRETCH_S)
        self.pause()
        self.seconds += time.perf_counter() - began


def slowdown() -> float:
    doctor = [sys.executable, "-m", "loaderbench", "doctor", "--html", os.devnull, "--"]
    with ExitStack() as stack:
        scripts = [Script([], stack), Script(doctor, stack)]
        for _ in range(TURNS):
            for script in scripts:
                script.take_turn()
        alone, watched = (script.seconds / int(script.steps[0]) for script in scripts)
    return watched / alone


def main(launches: int) -> None:
    os.environ.update(STEADY_MALLOC)
    ratios = []
    for launch in range(launches):
        ratios.append(slowdown())
        print(f"Launch {launch + 1} of {launches}: {ratios[-1]:.3f}×", flush=True)
    low, high = mean_range(ratios)
    print(f"Under doctor a step takes {np.mean(ratios):.3f}× ({low:.3f} to {high:.3f}).")


if __name__ == "__main__":
    [argument] = sys.argv[1:] or [str(LAUNCHES)]
    main(int(argument)) if argument.isdigit() else train(argument)
