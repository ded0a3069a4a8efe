"""What would stop a threaded loader from scaling, measured without a large machine.

Three things do not divide by the number of cores: the threads that torch starts, the main thread's
own work, and the time under the GIL. Run it with no arguments, on an idle machine.
"""

import importlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import torch

from loaderbench import workloads
from loaderbench.contract import Loader, Settings
from loaderbench.workloads import cache
from loaderbench.workloads.base import Manifest

CORES = 16
SECONDS = 8
LOOKS_PER_SECOND = 200


def build(strategy: str, variant: str, threads: int) -> Loader:
    folder = cache.generated(workloads.get("engines"), variant, 512)
    module = importlib.import_module(f"loaderbench.strategies.engines.{strategy}")
    torch.set_num_threads(threads)
    settings = Settings(workers=threads, batch_size=16)
    return module.loader(Manifest.load(folder).data(folder, folder), settings)


def serial_microseconds(loader: Loader) -> tuple[float, float]:
    """For each sample: the main thread's CPU time, and the time that any thread held the GIL."""
    with tempfile.TemporaryDirectory() as folder:
        record, samples = Path(folder, "stacks"), 0
        options = f"--gil --nonblocking -f raw -r {LOOKS_PER_SECOND} -d {SECONDS}".split()
        command = [str(Path(sys.executable).with_name("py-spy")), "record", *options, f"-o{record}"]
        spy = subprocess.Popen([*command, f"-p{psutil.Process().pid}"], stdout=subprocess.DEVNULL)
        began, main_began = time.perf_counter(), time.thread_time()
        while spy.poll() is None:
            samples += sum(len(index) for _, _, index in loader)
        wall, main = time.perf_counter() - began, time.thread_time() - main_began
        held = sum(int(line.split()[-1]) for line in record.read_text().splitlines())
    return 1e6 * main / samples, 1e6 * wall / samples * held / (LOOKS_PER_SECOND * SECONDS)


def study(strategy: str, variant: str) -> None:
    main, gil = serial_microseconds(build(strategy, variant, 1))
    before = psutil.Process().num_threads()
    most = max(psutil.Process().num_threads() for _ in build(strategy, variant, CORES)) - before
    print(
        f"{variant}, {strategy}: {most} threads for {CORES} cores. For each sample, "
        f"{main:.0f} µs in the main thread and {gil:.0f} µs under the GIL."
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        study(*sys.argv[1:])
    else:
        for variant in ("images", "arrays"):
            for strategy in ("naive_threads", "threaded"):
                subprocess.run([sys.executable, __file__, strategy, variant], check=True)
