"""This module measures the cost of fresh memory, which decides much of what a loader can gain."""

import mmap
import os
import re
import statistics
import time
from pathlib import Path

from loaderbench.contract.settings import ALLOCATOR_VARIABLES

PAGES, ROUNDS = 2048, 7


def huge_pages() -> str:
    """Return the kernel's mode for transparent huge pages: always, madvise, never, or ''."""
    mode = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    return "".join(re.findall(r"\[(\w+)\]", mode.read_text())) if mode.exists() else ""


def inherited_variables() -> str:
    """Return the allocator's environment variables that every trial of this run starts with."""
    names = sorted(name for variables in ALLOCATOR_VARIABLES.values() for name in variables)
    return " ".join(f"{name}={os.environ[name]}" for name in names if name in os.environ)


def _one_round(huge_by_default: bool) -> float:
    began = time.thread_time()
    with mmap.mmap(-1, PAGES * mmap.PAGESIZE, access=mmap.ACCESS_COPY) as fresh:
        if huge_by_default:
            fresh.madvise(mmap.MADV_NOHUGEPAGE)
        fresh[:: mmap.PAGESIZE] = bytes(PAGES)
    return (time.thread_time() - began) / PAGES


def fault_seconds() -> float:
    """Measure the CPU time to map, touch and unmap one private page."""
    huge_by_default = huge_pages() == "always"
    return statistics.median(_one_round(huge_by_default) for _ in range(ROUNDS))
