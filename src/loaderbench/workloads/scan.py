"""This module takes seeded samples of a user's folder, in one walk and in bounded memory."""

import hashlib
import heapq
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from loaderbench.common.errors import UserError
from loaderbench.kit.files.errors import DataError, MissingLibrary, options_as_flags
from loaderbench.kit.files.folders import ZARR, walk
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


@dataclass
class Listing:
    """A listing is what one walk has found below a user's path, for each suffix that was wanted."""

    source: Path
    """This is the path as the user gave it."""
    counts: Counter[str] = field(default_factory=Counter)
    samples: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    """Each suffix has a heap of the paths with the highest seeded keys."""
    unreadable: list[tuple[str, object]] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)

    def sample(self, suffixes: frozenset[str], count: int) -> Scan:
        """Return up to `count` of the files with these suffixes, or the one file that was given."""
        source = Path(os.path.abspath(self.source))
        if not source.is_dir():
            return Scan(source.parent, [str(source)], found=1)
        scan = Scan(source, passed_over=self.passed_over.copy())
        keyed: list[tuple[int, str]] = []
        for suffix, found in self.counts.items():
            if suffix.endswith(tuple(suffixes)):
                keyed += self.samples[suffix]
                scan.found += found
            else:
                scan.passed_over[f".{suffix.rpartition('.')[2]}"] += found
        scan.sample = [path for _, path in heapq.nlargest(count, keyed)]
        for path, cause in self.unreadable:
            scan.note(path, cause)
        return scan


def look_into(source: Path, most: Mapping[str, int]) -> Listing:
    """Walk a user's path, and keep a seeded sample of the `most` files with each suffix."""
    listing, root = Listing(source), os.path.abspath(source)
    if not os.path.exists(root):
        raise UserError(f"{root}: no such file or folder")
    if not os.path.isdir(root):
        return listing
    longest_first = sorted(most, key=len, reverse=True)

    def on_error(path: str, cause: object) -> None:
        if len(listing.unreadable) < MOST_PROBLEMS:
            listing.unreadable.append((path, cause))

    for path in walk(root, longest_first, on_error, listing.passed_over):
        name = path.lower()
        suffix = next((one for one in longest_first if name.endswith(one)), ZARR)
        listing.counts[suffix] += 1
        hashed = hashlib.blake2s(os.fsencode(path[len(root) :]), digest_size=8).digest()
        heap = listing.samples.setdefault(suffix, [])
        add = heapq.heappush if len(heap) < most[suffix] else heapq.heappushpop
        add(heap, (-int.from_bytes(hashed, "big"), path))
    return listing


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
        with options_as_flags():
            yield
    except (DataError, MissingLibrary) as error:
        raise UserError(str(error)) from None
