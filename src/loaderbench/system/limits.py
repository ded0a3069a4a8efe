"""This module finds the cores and RAM that this process may use, given affinity and cgroups."""

import functools
import math
import os
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")


@functools.cache
def _groups(controller: str) -> list[Path]:
    """Return this process's cgroup folders and their ancestors, in either cgroup version."""
    found = []
    for line in _read(Path("/proc/self/cgroup")).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            found += [CGROUPS / controllers / part for part in (group, *group.parents)]
    return [folder for folder in found if folder.is_dir()]


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _table(path: Path) -> dict[str, int]:
    return {key: int(value) for key, value in map(str.split, _read(path).splitlines())}


def allowed_cpus() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def usable_cores() -> int:
    cores = len(allowed_cpus())
    for group in _groups("cpu"):
        quota = _read(group / "cpu.max").split() or [
            _read(group / "cpu.cfs_quota_us"),
            _read(group / "cpu.cfs_period_us"),
        ]
        if quota[0].isdigit():
            cores = min(cores, math.ceil(int(quota[0]) / int(quota[1])))
    return cores


@functools.cache
def _memory_limits() -> dict[Path, int]:
    """Return the memory limit of each cgroup that allows less than the machine's RAM.

    memory.high counts too: above it a process is not killed, but slowed to a near standstill.
    """
    limits, ram = {}, psutil.virtual_memory().total
    for group in _groups("memory"):
        texts = (_read(group / f"memory.{name}") for name in ("max", "high", "limit_in_bytes"))
        if (limit := min((int(text) for text in texts if text.isdigit()), default=ram)) < ram:
            limits[group] = limit
    return limits


def usable_ram() -> int:
    return min([psutil.virtual_memory().total, *_memory_limits().values()])


def free_ram() -> tuple[int, str]:
    """Return the bytes left before the kernel kills something, and which limit sets them."""
    free = [(psutil.virtual_memory().available, "the machine's RAM")]
    for group, limit in _memory_limits().items():
        used = int(_read(group / "memory.current") or _read(group / "memory.usage_in_bytes") or 0)
        stat = _table(group / "memory.stat")
        droppable = sum(
            stat.get(f"total_{kind}", stat.get(kind, 0))
            for kind in ("active_file", "inactive_file")
        )
        free.append((limit - used + droppable, "the cgroup memory limit"))
    return min(free)


def oom_kills() -> int:
    """Return a count that rises when the kernel kills a process for memory."""
    return _table(Path("/proc/vmstat")).get("oom_kill", 0)


def doublings(most: int) -> list[int]:
    """Return 1, 2, 4 and so on, ending with `most`."""
    return [*(2**n for n in range(most.bit_length()) if 2**n < most), most]


def default_workers(cores: int | None = None) -> int:
    """Return the worker count for grids that do not vary it: one per core, from 2 to 16."""
    return min(max(cores or usable_cores(), 2), 16)
