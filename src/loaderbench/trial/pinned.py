"""This module measures the pinned host memory of this process, whichever library pinned it."""

import ctypes
from collections.abc import Callable
from pathlib import Path

import torch


def mapped_bytes(counts: Callable[[int], bool]) -> int:
    """Return the total length of the writable mappings whose first address `counts` accepts."""
    total = 0
    maps = Path("/proc/self/maps")
    for line in maps.read_text(errors="replace").splitlines() if maps.exists() else []:
        span, permissions = line.split()[:2]
        start, end = (int(address, 16) for address in span.split("-"))
        if permissions.startswith("rw") and counts(start):
            total += end - start
    return total


def _is_pinned(address: int) -> bool:
    """Tell whether an address is pinned. Torch asks CUDA, so this covers DALI's pools too."""
    view = (ctypes.c_char * 1).from_address(address)
    return bool(torch.frombuffer(view, dtype=torch.uint8).is_pinned())


def pinned_bytes() -> int:
    # `allocated_bytes` counts blocks in use and cached, after rounding to a power of two.
    by_torch = torch.cuda.host_memory_stats().get("allocated_bytes.current", 0)
    return max(by_torch, mapped_bytes(_is_pinned))
