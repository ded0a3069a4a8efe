"""Does a stored ratio hold in a plain script, with no suite around it, on ten times the items?

    loaderbench recipe arrays np-load-torch --set workers=0 --set batch_size=64 > baseline.py
    loaderbench recipe arrays threaded-mmap --set workers=2 --set batch_size=64 > winner.py
    python studies/plain_timing.py FOLDER baseline.py winner.py

Each script gets a fresh process in each round, and its first epoch is not timed. It is then timed
in two loops: one drops each batch unread, and one reads it, as any training step must. The study
imports nothing of loaderbench. For `arrays`, set `shape = (6, 255, 255)` in each script's
`open_loader`, so that it makes the crop that the suite measures.
"""

import argparse
import gc
import json
import runpy
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

LEAST_SECONDS = 5
PAGE_BYTES = 4096
LOOPS = {"read": True, "unread": False}


def samples_per_s(loader: Iterable[Any], reads: bool, least_seconds: float) -> float:
    began, samples = time.perf_counter(), 0
    while not samples or time.perf_counter() - began < least_seconds:
        for x, label in loader:
            if reads:
                x.reshape(-1)[:: PAGE_BYTES // x.element_size()].sum()
            samples += len(label)
    return samples / (time.perf_counter() - began)


def time_here(script: str, folder: str) -> dict[str, float]:
    loader, _ = runpy.run_path(script)["open_loader"](folder)
    gc.freeze()
    samples_per_s(loader, reads=True, least_seconds=0)
    return {loop: samples_per_s(loader, reads, LEAST_SECONDS) for loop, reads in LOOPS.items()}


def time_in_a_fresh_process(script: str, folder: str) -> dict[str, float]:
    speeds = json.loads(subprocess.check_output([sys.executable, __file__, folder, script]))
    shown = ", ".join(f"{speed:,.0f} {loop}" for loop, speed in speeds.items())
    print(f"{Path(script).name}: {shown} samples/s", flush=True)
    return speeds


def compare(baseline: str, rival: str, folder: str, rounds: int) -> None:
    ratios: dict[str, list[float]] = {loop: [] for loop in LOOPS}
    for number in range(rounds):
        order = (rival, baseline) if number % 2 else (baseline, rival)
        speeds = {script: time_in_a_fresh_process(script, folder) for script in order}
        for loop in LOOPS:
            ratios[loop].append(speeds[rival][loop] / speeds[baseline][loop])
    for loop, found in ratios.items():
        mean = statistics.geometric_mean(found)
        print(f"Batches {loop}: {mean:.2f}× ({min(found):.2f} to {max(found):.2f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("baseline")
    parser.add_argument("rival", nargs="?", help="Without one, the baseline is timed once.")
    parser.add_argument("--rounds", type=int, default=6)
    options = parser.parse_args()
    if options.rival:
        compare(options.baseline, options.rival, options.folder, options.rounds)
    else:
        print(json.dumps(time_here(options.baseline, options.folder)))
