"""This module reads single processes' memory, from /proc if it exists and else from psutil."""

import functools
import mmap
import os
import re
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from loaderbench.kit.sharing.anonymous import anonymous_file

MEMINFO = Path("/proc/meminfo")
PSS = "pss"
FALLBACK = "approximate: this system gives no PSS by kind, so shared pages are miscounted"
WHOLE_MACHINE = (
    "approximate: this system gives no PSS, so it is the rise in the whole machine's use, "
    "which other programs add to"
)


@dataclass(frozen=True)
class Usage:
    anonymous: int
    file_backed: int
    shmem: int = 0


@functools.cache
def method() -> str:
    with suppress(OSError):
        if "Pss_Anon" in Path("/proc/self/smaps_rollup").read_text():
            return PSS
    return WHOLE_MACHINE if sys.platform == "linux" and not divides_shared_pages() else FALLBACK


def divides_shared_pages() -> bool:
    """Return whether a page mapped twice counts half in each. A sandbox may pass RSS as PSS."""
    name, size = "loaderbench-pss", 16 * mmap.PAGESIZE
    with suppress(OSError), anonymous_file(name) as file:
        file.truncate(size)
        with mmap.mmap(file.fileno(), size) as one, mmap.mmap(file.fileno(), size) as other:
            one[:] = other[:] = bytes(size)
            smaps = Path("/proc/self/smaps").read_text(errors="replace")
        shares = re.findall(rf"{name}.*?^Pss: +(\d+)", smaps, re.MULTILINE | re.DOTALL)
        return 0 < 1024 * sum(map(int, shares)) <= size
    return False


def machine_usage() -> Usage:
    """Return the machine's anonymous and shared memory, with each page counted once.

    Linux and gVisor both have shared memory on these lists. `AnonPages` has it only in gVisor.
    """
    lines = re.findall(r"^(\S+): +(\d+) kB", MEMINFO.read_text(), re.MULTILINE)
    size = defaultdict(int, {key: int(kib) * 1024 for key, kib in lines})
    total = size["Active(anon)"] + size["Inactive(anon)"] + size["Unevictable"]
    return Usage(total - size["Shmem"], 0, size["Shmem"])


def usage(pid: int) -> Usage | None:
    """Return a process's memory, or None if it is gone or hides that as a setuid program does."""
    try:
        if method() != PSS:
            return _approximate(psutil.Process(pid))
        text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    except (OSError, psutil.Error):
        return None
    size = {key: int(kib) * 1024 for key, kib in re.findall(r"(\w+): +(\d+) kB", text)}
    if "Pss_Anon" not in size:
        return None
    return Usage(
        anonymous=size["Pss_Anon"] + size.get("SwapPss", 0),
        file_backed=size["Pss_File"],
        shmem=size["Pss_Shmem"],
    )


def _approximate(process: psutil.Process) -> Usage:
    try:
        info = process.memory_full_info()
        return Usage(getattr(info, "pss", 0) or info.uss, 0)
    except psutil.AccessDenied:
        return Usage(process.memory_info().rss, 0)


def borrows_memory(pid: int) -> bool:
    """Return whether a process runs in its parent's address space, as between vfork and exec."""
    try:
        parent = psutil.Process(pid).ppid()
        return Path(f"/proc/{pid}/statm").read_text() == Path(f"/proc/{parent}/statm").read_text()
    except (OSError, psutil.Error):
        return False


def resident(pid: int) -> int:
    """Return a process's RSS, or 0 once it has begun to exit. A read costs microseconds."""
    try:
        if method() != PSS:
            return psutil.Process(pid).memory_info().rss
        with open(f"/proc/{pid}/statm", "rb", buffering=0) as file:
            return int(file.read().split()[1]) * mmap.PAGESIZE
    except (OSError, IndexError, psutil.Error):
        return 0


def machine_wide() -> int:
    """Return the anonymous and shared memory of all processes, or 0 without PSS.

    Unlike RSS, this figure rises when a page is copied.
    """
    if method() != PSS:
        return 0
    text = MEMINFO.read_text()
    return 1024 * sum(map(int, re.findall(r"^(?:AnonPages|Shmem): +(\d+)", text, re.MULTILINE)))


@functools.cache
def _kernel_lists_children() -> bool:
    return os.path.exists(f"/proc/self/task/{os.getpid()}/children")


def descendants(root: int) -> list[int]:
    """Return the pid of every process below `root`, parents first."""
    if not _kernel_lists_children():
        try:
            return [child.pid for child in psutil.Process(root).children(recursive=True)]
        except psutil.Error:
            return []
    found = [root]
    for pid in found:
        with suppress(OSError):
            for task in os.listdir(f"/proc/{pid}/task"):
                with suppress(OSError), open(f"/proc/{pid}/task/{task}/children", "rb") as file:
                    found += [
                        child for child in map(int, file.read().split()) if child not in found
                    ]
    return found[1:]


def cpu_seconds(pids: list[int]) -> float:
    """Return the CPU time of these processes and of the children that they have waited for."""
    total = 0.0
    for pid in pids:
        with suppress(psutil.Error):
            times = psutil.Process(pid).cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def page_faults(pids: list[int]) -> int | None:
    """Count the minor and major page faults of these processes and their waited-for children."""
    counts: list[int] = []
    for pid in pids:
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
            counts += map(int, stat.read().rpartition(b")")[2].split()[7:11])
    return sum(counts) if counts else None
