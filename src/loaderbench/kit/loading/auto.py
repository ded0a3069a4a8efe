"""`num_workers="auto"` chooses from the cores, the ranks that share them, and a batch's cost."""

import math
import os
import statistics
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

CHEAP_BATCH_S = 0.0003
"""Receiving a batch from a worker takes about as long as making one of this cost."""
MOST_WORKERS = 16
PROBES, PROBE_S = 9, 1
RANKS_ON_NODE = ("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_NTASKS_PER_NODE")


def cpu_quota(root: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")) -> float:
    """Return the tightest CPU limit of this process's cgroups of version 1 or 2, in cores."""
    quotas = [math.inf]
    with suppress(OSError):
        for line in own.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            for folder in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
                with suppress(OSError, ValueError):
                    files = (root / controllers / folder / name for name in names)
                    quota, period = map(int, " ".join(file.read_text() for file in files).split())
                    quotas.append(quota / period if quota > 0 else math.inf)
    return min(quotas)


def cores_of_this_rank() -> int:
    machine = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else machine
    counts = (os.environ.get(name, "") for name in RANKS_ON_NODE)
    ranks = max(1, next((int(count) for count in counts if count.isdecimal()), 1))
    already_split = allowed * ranks <= machine and "SLURM_CPUS_PER_TASK" in os.environ
    return max(1, int(min(allowed, cpu_quota()) / (1 if already_split else ranks)))


class _Timed:
    """This Dataset gives the seconds that another one takes to read some samples."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __getitem__(self, indices: list[int]) -> float:
        began = time.perf_counter()
        if getattr(self.dataset, "__getitems__", None):
            self.dataset.__getitems__(indices)
        else:
            self.dataset[indices[0]]
        return time.perf_counter() - began


def batch_cost(dataset: Any, batch_size: int, make_loader: Callable[..., Iterable[float]]) -> float:
    """Estimate the seconds that the Dataset takes to read one batch.

    A worker times the samples, so that the Dataset opens no file that later ones inherit.
    """
    try:
        length, together = len(dataset), getattr(dataset, "__getitems__", None)
        size = batch_size if together else 1
        starts = (length * probe // PROBES for probe in range(PROBES))
        probes = [[(start + at) % length for at in range(size)] for start in starts]
        times: list[float] = []
        options = {"batch_size": None, "sampler": probes, "generator": torch.Generator()}
        for seconds in make_loader(_Timed(dataset), **options):
            times.append(seconds)
            if sum(times) > PROBE_S:
                break
    except Exception:  # its indices may be no numbers; an epoch reports any real fault
        return math.inf
    return statistics.median(times) * batch_size / size


def workers_for(batch_s: float, cores: int) -> int:
    if batch_s < CHEAP_BATCH_S:
        return 0
    spare = cores - 1 if cores > 2 else cores  # one is left to the training loop
    return math.ceil(min(spare, MOST_WORKERS, batch_s / CHEAP_BATCH_S))
