"""This module measures how busy the rest of the machine was during a trial."""

import os
import sys
import time

import psutil

from loaderbench.stored.schema import Trial
from loaderbench.system import limits
from loaderbench.system.memory import process

BUSY_CORES = 0.25
BUSY = "The machine was busy with other work, so speeds read low. Rerun when it is idle."


def _others_cpu_seconds() -> float:
    """Return the CPU time so far on our cores, less that of this process and its descendants."""
    cores = psutil.cpu_times(percpu=True)
    kinds = ("user", "nice", "system", "steal")
    mine = [cores[n] for n in limits.allowed_cpus() if n < len(cores)]
    busy = sum(getattr(core, kind, 0) for core in mine for kind in kinds)
    return busy - process.cpu_seconds([os.getpid(), *process.descendants(os.getpid())])


class Bystanders:
    def __init__(self) -> None:
        self._began, self._before = time.monotonic(), _others_cpu_seconds()

    def note_in(self, trial: Trial) -> None:
        if sys.platform != "linux":  # elsewhere, the CPU time of ended workers is lost
            return
        seconds = max(0, _others_cpu_seconds() - self._before)
        trial.other_cores = seconds / (time.monotonic() - self._began)
        spare = len(limits.allowed_cpus()) - limits.usable_cores()
        if trial.other_cores - spare > max(BUSY_CORES, 0.05 * limits.usable_cores()):
            trial.warnings.append(BUSY)
