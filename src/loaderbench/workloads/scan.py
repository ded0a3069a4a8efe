"""Taking a seeded sample of a user's folder, in one pass and in bounded memory."""

import hashlib
import heapq
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from loaderbench.errors import UserError

STRAY_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
MOST_PROBLEMS = 1000


@dataclass
class Scan:
    root: Path
    sample: list[str] = field(default_factory=list)
    """Paths in a seeded random order that does not depend on the order of the listing."""
    found: int = 0
    problems: list[str] = field(default_factory=list)

    def note(self, path: str, cause: object) -> None:
        if len(self.problems) < MOST_PROBLEMS:
            self.problems.append(f"{os.path.relpath(path, self.root)}: {cause}")


def _walk(scan: Scan, suffixes: tuple[str, ...]) -> Iterator[str]:
    """Links are followed after real folders, and no folder is entered twice."""
    folders, links = [str(scan.root)], list[str]()
    seen = set()
    while folders or links:
        folder = folders.pop() if folders else heapq.heappop(links)
        try:
            info = os.stat(folder)
            if (info.st_dev, info.st_ino) in seen:
                continue
            seen.add((info.st_dev, info.st_ino))
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name.startswith(".") or entry.name in STRAY_FOLDERS:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif entry.is_symlink() and os.path.isdir(entry.path):
                        heapq.heappush(links, entry.path)
                    elif entry.name.lower().endswith(suffixes):
                        yield entry.path
        except OSError as error:
            scan.note(folder, error.strerror)


def sample(source: Path, suffixes: frozenset[str], count: int) -> Scan:
    source = Path(os.path.abspath(source))
    if not source.exists():
        raise UserError(f"{source}: no such file or folder")
    if not source.is_dir():
        return Scan(source.parent, [str(source)], found=1)
    scan = Scan(source)
    skip = len(str(source))

    def rank(path: str) -> bytes:
        scan.found += 1
        return hashlib.blake2s(os.fsencode(path[skip:]), digest_size=8).digest()

    scan.sample = heapq.nsmallest(count, _walk(scan, tuple(suffixes)), key=rank)
    return scan
