"""What the meter costs in throughput while the clock runs.

Trials of one case can differ by far more than the cost in question. So this keeps one loader
running, on the tree that is dearest to sweep, and turns the supervisor's polling on and off in
short stretches. Run it with no arguments, on an idle machine.
"""

import importlib
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from loaderbench import workloads
from loaderbench.contract import Settings
from loaderbench.report.stats import mean_range
from loaderbench.suite.grid import default_workers
from loaderbench.supervisor.guard import RamGuard
from loaderbench.supervisor.session import TICK_S
from loaderbench.system.keeper import supervised
from loaderbench.system.memory.meter import QUIET_DUTY, Meter
from loaderbench.workloads import cache
from loaderbench.workloads.base import Manifest

PAIRS = 400
STRETCH_S = 0.15


def load_forever(counter_path: str) -> None:
    folder = cache.generated(workloads.get("metadata"), "", 131_072)
    strategy = importlib.import_module("loaderbench.strategies.metadata.list")
    settings = Settings(workers=default_workers(), batch_size=256)
    loader = strategy.loader(Manifest.load(folder).data(folder, folder), settings)
    counter = np.memmap(counter_path, np.int64)
    while True:
        for _, _, index in loader:
            counter[0] += len(index)


def stretch(counter: np.ndarray, watchers: tuple[Meter, RamGuard] | None) -> float:
    samples, began = int(counter[0]), time.perf_counter()
    while time.perf_counter() - began < STRETCH_S:
        if watchers:
            watchers[1].check(watchers[0])
            watchers[0].poll(QUIET_DUTY / 2)  # the budget also fills in the stretches without it
        time.sleep(2 * TICK_S if watchers else STRETCH_S)
    return (int(counter[0]) - samples) / (time.perf_counter() - began)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "counter")
        counter = np.memmap(path, np.int64, "w+", shape=1)
        with supervised([sys.executable, __file__, str(path)], stdin=subprocess.DEVNULL) as keeper:
            while counter[0] < 500_000 and keeper.poll() is None:
                time.sleep(0.5)
            watchers, order = (Meter(keeper.pid), RamGuard(None)), random.Random(0)
            speeds: dict[bool, list[float]] = {False: [], True: []}
            for _ in range(PAIRS):
                for polling in order.sample([False, True], 2):
                    speeds[polling].append(stretch(counter, watchers if polling else None))
    losses = (np.array(speeds[False]) - speeds[True]) / np.mean(speeds[False])
    low, high = mean_range(losses.tolist())
    sweeps = len(watchers[0].sweeps)
    print(f"The meter costs {losses.mean():.1%} ({low:.1%} to {high:.1%}), with {sweeps} sweeps.")


if __name__ == "__main__":
    load_forever(sys.argv[1]) if sys.argv[1:] else main()
