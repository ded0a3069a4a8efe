"""This module sizes a process tree's shared memory, mapped or not, counting each object once.

PSS is not enough. A batch on its way from a worker is an unlinked file that nobody has mapped, and
only a descriptor keeps it alive. So objects are found through descriptors, mappings and names, and
sized by the blocks that they occupy.
"""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loaderbench.kit.sharing.anonymous import anonymous_file

Key = tuple[int, int]
SMALL = 64 * 1024
"""A mapping this small, such as a semaphore, is taken at its length."""
SMAPS_ENTRY = re.compile(rb"^([0-9a-f]+)-.*?^Rss: +(\d+).*?^Pss: +(\d+)", re.MULTILINE | re.DOTALL)


def _memory_devices() -> set[int]:
    devices = set()
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        if line.split(" - ")[1].startswith("tmpfs "):
            devices.add(os.makedev(*map(int, line.split()[2].split(":"))))
    # One hidden mount holds memfds, anonymous shared mappings and System V segments.
    with anonymous_file("example") as example:
        return devices | {os.fstat(example.fileno()).st_dev}


class SharedMemory:
    def __init__(self) -> None:
        self._devices = _memory_devices()
        numbers = "|".join(f"{os.major(d):02x}:{os.minor(d):02x}" for d in self._devices)
        self._mapping = re.compile(
            rf"^(\w+)-(\w+) \S+ \w+ ({numbers}) (\d+) *(.*)".encode(), re.MULTILINE
        )
        self._started = time.time() - 0.02  # file times come from a coarser clock
        self._named: set[str] = set()
        """`_named` holds the files that the tree wrote, which still take RAM once closed."""

    def total(self, shmem_pss: dict[int, int]) -> int:
        """Return the tree's shared memory in bytes, given the Pss_Shmem of each pid."""
        sizes: dict[Key, int] = {}
        with suppress(OSError):
            prefixes = tuple(f"torch_{pid}_" for pid in shmem_pss)
            self._named |= {f.path for f in os.scandir("/dev/shm") if f.name.startswith(prefixes)}
        self._named = {path for path in self._named if self._add(path, sizes)}
        for pid in shmem_pss:
            with suppress(OSError):
                for descriptor in os.listdir(f"/proc/{pid}/fd"):
                    self._add(f"/proc/{pid}/fd/{descriptor}", sizes)
        unsized = {pid: list(self._add_mappings(pid, sizes)) for pid in shmem_pss if shmem_pss[pid]}
        return sum(sizes.values()) + _mapped_size(
            {
                pid: {start: key for key, start in mappings if key not in sizes}
                for pid, mappings in unsized.items()
            }
        )

    def _add(self, path: str | bytes, sizes: dict[Key, int], expect: Key | None = None) -> bool:
        try:
            info = os.stat(path)
            key = (info.st_dev, info.st_ino)
            if info.st_dev not in self._devices or not stat.S_ISREG(info.st_mode):
                return False
            if expect not in (None, key):
                return False
            sizes[key] = info.st_blocks * 512
            if info.st_nlink and info.st_mtime >= self._started:
                self._named.add(os.fsdecode(os.path.realpath(path)))
        except OSError:
            return False
        return True

    def _add_mappings(self, pid: int, sizes: dict[Key, int]) -> Iterator[tuple[Key, bytes]]:
        """Add a process's shared mappings to `sizes`, and yield those that cannot be sized."""
        try:
            maps = Path(f"/proc/{pid}/maps").read_bytes()
        except OSError:
            return
        for start, end, device, inode, name in self._mapping.findall(maps):
            key = (os.makedev(*(int(part, 16) for part in device.split(b":"))), int(inode))
            if key in sizes or self._add(name, sizes, key):
                continue
            low, high = int(start, 16), int(end, 16)
            if high - low <= SMALL:
                sizes[key] = high - low
            elif not self._add(f"/proc/{pid}/map_files/{low:x}-{high:x}", sizes, key):
                yield key, start  # map_files is for privileged users only


def _mapped_size(mappings: dict[int, dict[bytes, Key]]) -> int:
    """Return the size of objects that are known only by each process's mappings of them.

    PSS adds up only while nobody maps more of an object: a process that is read early still
    counts pages that a later one has begun to share. So a sum is used if it holds for two readings,
    and otherwise the most that one mapping has resident, which is never too much.
    """
    first, second = _readings(mappings), _readings(mappings)
    return sum(
        sum(pss for _, pss in found) if found == first.get(key) else max(rss for rss, _ in found)
        for key, found in second.items()
    )


def _readings(mappings: dict[int, dict[bytes, Key]]) -> dict[Key, list[tuple[int, int]]]:
    """Return the RSS and PSS of each mapping, grouped by the object that it maps."""
    found: dict[Key, list[tuple[int, int]]] = {}
    for pid, keys in mappings.items():
        with suppress(OSError):
            smaps = Path(f"/proc/{pid}/smaps").read_bytes() if keys else b""
            for start, rss, pss in SMAPS_ENTRY.findall(smaps):
                if start in keys:
                    found.setdefault(keys[start], []).append((int(rss) * 1024, int(pss) * 1024))
    return found
