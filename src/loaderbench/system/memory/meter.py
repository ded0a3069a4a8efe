"""The memory meter takes readings (sweeps) of a whole process tree, on a time budget."""

import time
from dataclasses import replace

from loaderbench.stored.schema import Sweep
from loaderbench.system import nvml
from loaderbench.system.memory import process
from loaderbench.system.memory.shared import SharedMemory

QUIET_DUTY = 0.015
"""Sweeps may take this share of one core while speed matters."""
EAGER_DUTY = 0.15
"""Sweeps may take this share when speed does not matter, or the tree climbs to a new high."""
CLIMB = 1.02
MOST_SWEEPS = 4000

PER_PROCESS = "NVML, this process tree"
WHOLE_DEVICE = "NVML, rise of the whole device: the driver gave no figure per process"


class Meter:
    """A meter measures the memory of every process below `root`, but not of `root` itself."""

    def __init__(self, root: int, *, gpus: int = 0) -> None:
        self.root = root
        self.method = process.method()
        self.device_method = ""
        self.phase = ""
        self.sweeps: list[Sweep] = []
        self._shared = SharedMemory() if self.method == process.PSS else None
        self._before = process.machine_usage() if self.method == process.WHOLE_MACHINE else None
        self._gpus = gpus
        self._device_before = nvml.used_in_all(gpus) if gpus else None
        self._names: dict[int, str] = {}
        self._started = self._last = time.perf_counter()
        self._cost = 0.0
        self._highest_rss = self._last_rss = self._outside = self.peak = 0

    def poll(self, duty: float, *, chase_peaks: bool = False) -> None:
        """Sweep if the budget allows. Call this often."""
        idle = time.perf_counter() - self._last
        may_chase = chase_peaks and idle * EAGER_DUTY >= self._cost
        if idle * duty >= self._cost or (may_chase and self._climbing()):
            self.sweep()

    def leave_out(self, seconds: float) -> None:
        """Leave out time for which the tree was stopped, from the timeline and the sweep budget."""
        self._started += seconds
        self._last += seconds

    def _climbing(self) -> bool:
        """Return whether cheap signs suggest that the tree is above its peak so far."""
        rss = sum(map(process.resident, process.descendants(self.root)))
        guess = process.machine_wide() - self._outside
        # Copied pages add nothing to RSS, and what another program frees hides them in the guess.
        hidden = rss >= self._last_rss and any(guess * CLIMB < s.total for s in self.sweeps[-1:])
        return rss > self._highest_rss * CLIMB or guess > self.peak * CLIMB or hidden

    def sweep(self) -> Sweep | None:
        """Measure now. None means that the tree is empty, or changed under the sweep."""
        began = time.thread_time()
        everything = process.machine_wide()
        sweep = self._measure()
        self._cost, self._last = time.thread_time() - began, time.perf_counter()
        if sweep:
            self.sweeps.append(sweep)
            self.peak, self._outside = max(self.peak, sweep.total), everything - sweep.total
            if len(self.sweeps) > MOST_SWEEPS:
                self.sweeps = self.timeline(MOST_SWEEPS // 2)
        return sweep

    def _measure(self) -> Sweep | None:
        seconds = time.perf_counter() - self._started
        rss = {pid: process.resident(pid) for pid in process.descendants(self.root)}
        self._last_rss = sum(rss.values())
        if self._before:
            return self._rise(self._before, seconds, rss) if any(rss.values()) else None
        usages: dict[int, process.Usage] = {}
        for pid in filter(rss.get, rss):
            usage = process.usage(pid)
            if usage and not (usage in usages.values() and process.borrows_memory(pid)):
                usages[pid] = usage
        # A process that exits or execs hands its share of pages to those that are read after it.
        gained = {pid: process.resident(pid) - rss[pid] for pid in usages}
        if not usages or any(gained[pid] < -rss[pid] / 2 for pid in usages):
            return None
        # One that maps a file meanwhile claims a share of pages that were counted before it.
        for pid in list(usages) if len(usages) > 1 else []:
            settled = max(0, usages[pid].file_backed - max(0, gained[pid]))
            usages[pid] = replace(usages[pid], file_backed=settled)
        self._highest_rss = max(self._highest_rss, self._last_rss)
        for pid in usages:
            self._names.setdefault(pid, f"child {len(self._names)}" if self._names else "main")
        shmem = {pid: usage.shmem for pid, usage in usages.items()}
        return Sweep(
            seconds=round(seconds, 3),
            phase=self.phase,
            processes={self._names[p]: (u.anonymous, u.file_backed) for p, u in usages.items()},
            shared=self._shared.total(shmem) if self._shared else 0,
            device=self._device_bytes(list(usages)) if self._gpus else None,
        )

    def _rise(self, before: process.Usage, seconds: float, rss: dict[int, int]) -> Sweep:
        """Measure the rise in the whole machine's memory, on a system without PSS.

        There, a sum over processes would count a shared page once for each of them.
        """
        now = process.machine_usage()
        self._highest_rss = max(self._highest_rss, self._last_rss)
        return Sweep(
            seconds=round(seconds, 3),
            phase=self.phase,
            processes={"all processes": (max(0, now.anonymous - before.anonymous), 0)},
            shared=max(0, now.shmem - before.shmem),
            device=self._device_bytes(list(rss)) if self._gpus else None,
        )

    def _device_bytes(self, pids: list[int]) -> int | None:
        own = nvml.used_by(pids)
        if own is not None:
            if self.device_method == WHOLE_DEVICE:  # the tree had no CUDA context until now
                self.sweeps = [replace(sweep, device=None) for sweep in self.sweeps]
            self.device_method = PER_PROCESS
            return own
        now = nvml.used_in_all(self._gpus)
        if self.device_method == PER_PROCESS or now is None or self._device_before is None:
            return None
        self.device_method = WHOLE_DEVICE
        return max(0, now - self._device_before)

    def timeline(self, points: int) -> list[Sweep]:
        """Return about `points` sweeps: the highest of each time span, and each kind's peak."""
        if len(self.sweeps) <= points:
            return list(self.sweeps)
        span = self.sweeps[-1].seconds / points or 1
        by_height = sorted(self.sweeps, key=lambda sweep: sweep.total)
        kept = [
            *{int(sweep.seconds / span): sweep for sweep in by_height}.values(),
            max(self.sweeps, key=lambda sweep: sweep.shared),
            max(self.sweeps, key=lambda sweep: sweep.file_backed),
            max(self.sweeps, key=lambda sweep: sweep.device or 0),
        ]
        return sorted({id(sweep): sweep for sweep in kept}.values(), key=lambda s: s.seconds)
