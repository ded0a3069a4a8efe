"""This module tells the caches that were there before the gate from the user's data.

Both sides would read such a cache in place of running the code that builds it. A file is a cache
if a function makes it again once it is missing, so each group of files is hidden for one trial.
"""

import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from loaderbench.common.errors import UserError
from loaderbench.gate import provenance
from loaderbench.gate.mirror import Mirror
from loaderbench.gate.provenance import Uses
from loaderbench.gate.side import Side, is_within
from loaderbench.stored.schema import Trial

SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", "/lib", "/lib64", "/bin", "/sbin")
MOST_BRANCHES = 8
"""A folder with more names than this, numbers apart, holds samples or classes and is one group."""
NUMBER = re.compile(r"[0-9a-f]{8,}|\d+")


def _split(paths: list[str], depth: int) -> Iterator[list[str]]:
    branches = defaultdict(list)
    for path in paths:
        name = "".join(path.split(os.sep)[depth : depth + 1])
        branches[NUMBER.sub("#", name)].append(path)
    if len(branches) > MOST_BRANCHES or list(branches) == [""]:
        yield paths
    else:
        for branch in branches.values():
            yield from _split(branch, depth + 1)


def groups(paths: Iterable[str], uses: Uses) -> list[list[str]]:
    """Group files that are alike in their suffix, their place, and the way that they were used."""
    kinds = defaultdict(list)
    for path in sorted(paths):
        is_folder = os.path.isdir(path)
        suffix = "" if is_folder else NUMBER.sub("#", Path(path).suffix)
        kinds[is_folder, suffix, path in uses["asked"]].append(path)
    return [group for _, kind in sorted(kinds.items()) for group in _split(kind, 1)]


def _is_remade(place: str) -> bool:
    if os.path.isdir(place):
        return any(names for _, _, names in os.walk(place))
    return os.path.lexists(place)


@dataclass
class CacheSearch:
    trusted: list[str]
    found: set[str] = field(default_factory=set)
    """These paths of the user's are caches, which each side has to build for itself."""
    _tried: set[tuple[str, str]] = field(default_factory=set)
    """Each pair is a function's name and a path that has been hidden from that function."""

    def _suspects(self, mirror: Mirror, uses: Uses) -> Iterator[str]:
        """Yield the used paths that stand for something of the user's that git does not hold."""
        side, difference = mirror.side, mirror.difference
        known = difference.tracked | difference.changed | set(mirror.borrowed)
        anchors = [*known, *(Path(one, "x") for one in side.moved_variables().values())]
        anchors += [Path(side.folder), Path.cwd() / "x", Path.home() / ".cache" / "x"]
        given = known | {folder for path in anchors for folder in path.parents}
        given |= {Path(tempfile.gettempdir()), Path("/tmp"), Path("/var/tmp")}
        system = [folder for folder in SYSTEM if not is_within(side.root, folder)]
        skipped = [*system, *provenance.library_folders(side.root), *side.writable]
        skipped += [*self.trusted, os.path.dirname(side.folder), f"{side.root}/.git"]
        given |= {Path(os.path.abspath(entry)) for entry in sys.path}
        for path in (uses["read"] | uses["asked"] | uses["listed"]) - uses["code"]:
            original = side.original(path)
            if Path(original) in given or not os.path.exists(original):
                continue
            if not self.found.isdisjoint([original, *map(str, Path(original).parents)]):
                continue
            is_python = original.endswith((".py", ".pyc"))
            is_metadata = ".dist-info" in original or ".egg-info" in original
            if not (is_python or is_metadata or is_within(original, *skipped)):
                yield path

    def search(self, name: str, mirror: Mirror, uses: Uses, run: Callable[[Side], Trial]) -> None:
        """Look for caches among the files that a function used. `run` calls it once as a side."""
        side = mirror.side
        suspects = {
            path
            for path in self._suspects(mirror, uses)
            if (name, side.original(path)) not in self._tried
        }
        if not suspects:
            return
        spare = replace(mirror, side=replace(side, folder=f"{side.folder}-spare"))
        for group in groups(suspects, uses):
            originals = [side.original(path) for path in group]
            spare.side.hidden = [path for path in group if not is_within(path, side.top)]
            spare.build(without=self.found | set(originals))
            trial = run(spare.side)
            self._judge(name, spare.side, originals, trial)
            self._tried |= {(name, path) for path in originals}
        shutil.rmtree(spare.side.folder, ignore_errors=True)

    def _judge(self, name: str, side: Side, originals: list[str], trial: Trial) -> None:
        uses = provenance.take_uses(side)
        if side.hidden and (uses["refused"] or provenance.denial(trial.reason, uses)):
            path = os.path.commonpath(side.hidden)
            raise UserError(
                f"{name}: {path} is a cache, as the function writes when it is missing, and both "
                f"sides would read it. {provenance.WHERE_TO_WRITE} If the change cannot alter "
                f"what it holds, pass --trust {path}."
            )
        remade = [path for path in originals if _is_remade(side.mirrored(path))]
        if remade:
            self.found |= set(originals if trial.status == "ok" else filter(os.path.isfile, remade))
