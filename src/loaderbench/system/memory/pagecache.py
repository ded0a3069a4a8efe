"""This module puts a workload's files into the page cache or out of it, without root."""

import ctypes
import mmap
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import psutil

from loaderbench.contract import Unsupported

MOST_LEFT = 0.01
CACHED_ELSEWHERE = ("squashfs", "zfs", "erofs", "fuse", "gpfs", "beegfs")
"""These file systems can keep bytes in RAM, in an image or a cache that mincore does not see."""


def warm(paths: Sequence[str]) -> None:
    buffer = bytearray(2**20)
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def resident_share(paths: Sequence[str]) -> float:
    """Return the share of the files' pages that mincore(2) finds in RAM."""
    mincore = ctypes.CDLL(None, use_errno=True).mincore
    mincore.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p]
    resident = pages = 0
    for path in filter(os.path.getsize, paths):
        view = np.memmap(path, mode="r")
        flags = np.zeros(-(-view.size // mmap.PAGESIZE), np.uint8)
        if mincore(view.ctypes.data, view.size, flags.ctypes.data):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)
        resident += int(np.count_nonzero(flags & 1))
        pages += flags.size
    return resident / max(pages, 1)


def _why_unverifiable(paths: Sequence[str]) -> str:
    """Return why mincore's answer would mean nothing for these files, or ''."""
    mounts = sorted(psutil.disk_partitions(all=True), key=lambda mount: len(mount.mountpoint))
    for path in {os.stat(path).st_dev: Path(path).resolve() for path in paths}.values():
        kinds = [mount.fstype for mount in mounts if path.is_relative_to(mount.mountpoint)]
        if kinds and kinds[-1].startswith(CACHED_ELSEWHERE):
            return f"{path.name} is on {kinds[-1]}, which keeps a cache of its own"
    for name in paths:  # for others' files, the kernel calls every page resident
        if os.stat(name).st_uid != os.geteuid() and not os.access(name, os.W_OK):
            return f"{os.path.basename(name)} belongs to another user, so the kernel will not tell"
    return ""


def evict(paths: Sequence[str]) -> None:
    """Drop these files from the page cache, and raise Unsupported unless they really left."""
    if sys.platform != "linux" or not hasattr(os, "posix_fadvise"):
        raise Unsupported("a cold cache needs Linux, and a Python that has os.posix_fadvise")
    if blind := _why_unverifiable(paths):
        raise Unsupported(f"cannot verify a cold cache: {blind}")
    for path in paths:
        with open(path, "rb") as file:
            os.fsync(file.fileno())  # dirty pages cannot be dropped
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    left = resident_share(paths)
    if left > MOST_LEFT:
        raise Unsupported(
            f"the cache is not cold: {left:.0%} of the files stayed in RAM "
            "(they are on tmpfs, or mapped by a process)"
        )
