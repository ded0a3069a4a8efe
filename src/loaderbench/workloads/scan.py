"""This module takes a seeded sample of a user's folder, in one pass and in bounded memory."""

import hashlib
import heapq
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from loaderbench.common.errors import UserError
from loaderbench.kit.files.errors import DataError, MissingLibrary
from loaderbench.kit.files.folders import walk
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.files.labels import require_one_split

MOST_PROBLEMS = 1000


@dataclass
class Scan:
    root: Path
    sample: list[str] = field(default_factory=list)
    """These paths are in a seeded random order that does not depend on the order of the listing."""
    found: int = 0
    problems: list[str] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    """This counts the files of other kinds, by extension."""

    def name_of(self, path: str) -> str:
        """Return `path` relative to the root, or its own name if a store is the root itself."""
        return os.path.relpath(path, self.root.parent if path == str(self.root) else self.root)

    def note(self, path: str, cause: object) -> None:
        if len(self.problems) < MOST_PROBLEMS:
            self.problems.append(f"{self.name_of(path)}: {cause}")

    def require_one_split(self, options: ReadOptions) -> None:
        if not options.whole:
            require_one_split(self.sample, self.root)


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

    files = walk(str(source), suffixes, scan.note, scan.passed_over)
    scan.sample = heapq.nsmallest(count, files, key=rank)
    return scan


def stamps(paths: Iterable[str]) -> list[tuple[str, int, int]]:
    """Return each file's path, size and modification time, which change when the file does."""
    return [(path, os.path.getsize(path), os.stat(path).st_mtime_ns) for path in paths]


def nothing_usable(source: Path, workload: str, suffixes: Iterable[str], *why: str) -> UserError:
    first = f"{source}: no usable file for {workload} ({', '.join(sorted(suffixes))})"
    return UserError("\n  ".join(filter(None, [first, *why])))


@contextmanager
def blaming_the_files() -> Iterator[None]:
    """Turn the kit's errors into a `UserError`, which is shown without a traceback.

    They name the file and the cause, which is all that a user has to see.
    """
    try:
        yield
    except (DataError, MissingLibrary) as error:
        raise UserError(str(error)) from None
