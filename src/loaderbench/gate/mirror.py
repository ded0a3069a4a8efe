"""This module builds the mirror, which holds the files that one side of the gate sees.

The mirror has the shape of the whole file system, so `..` and `~` lead where they do for the user.
Code and small tracked files are copied. Everything else is a link, however large it is.
"""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from loaderbench.contenders.checkout import Difference
from loaderbench.gate import links
from loaderbench.gate.side import Side, is_within
from loaderbench.trial.messages import Source

LARGEST_COPY = 2**20
OUR_PACKAGE = str(Path(__file__).resolve().parents[1])


@dataclass
class Mirror:
    side: Side
    difference: Difference
    is_earlier: bool
    """This is true if the mirror shows the revision, and not the working tree."""
    borrowed: list[Path] = field(default_factory=list)
    """The mirror gets these files of the working tree although the revision lacks them."""

    def build(self, without: set[str]) -> None:
        """Build the mirror afresh, and leave out these paths, which are caches."""
        side = self.side
        shutil.rmtree(side.folder, ignore_errors=True)
        os.makedirs(side.folder)
        links.link_entries(os.sep, side.top)
        self._open_up(Path(side.root).parent)
        Path(side.mirrored(side.root)).unlink(missing_ok=True)
        self._fill(Path(side.root))
        if self.is_earlier:
            self._go_back()
        for folder in (Path.home() / ".cache", Path.cwd()):
            self._open_up(folder)
        for path in side.moved_variables().values():
            self._open_up(Path(path).parent)
        for path in sorted(without):
            self.set_aside(path, os.path.join(side.folder, "cache"))
        side.save()

    def source_of(self, file: str) -> Source:
        folder = self.side.mirrored(Path.cwd())
        os.makedirs(folder, exist_ok=True)
        return Source(self.side.mirrored(file), folder, self.side.file)

    def set_aside(self, path: str, folder: str) -> None:
        """Move what stands for a user's path out of the mirror, and into a folder."""
        place = self.side.mirrored(path)
        if os.path.lexists(place):
            parent = links.own_folder(os.path.dirname(place), self.side.top)
            os.makedirs(folder + os.path.dirname(path), exist_ok=True)
            os.rename(os.path.join(parent, os.path.basename(place)), folder + path)

    def _open_up(self, folder: Path) -> None:
        """Make a folder and those above it the mirror's own, so that they can take new entries."""
        for one in [*reversed(folder.parents), folder][1:]:
            place = Path(self.side.mirrored(one))
            if is_within(str(one), self.side.root) or not os.path.isdir(one):
                return
            if place.is_symlink():
                place.unlink()
            if not place.exists():
                links.link_entries(str(one), str(place))

    def _fill(self, folder: Path) -> None:
        os.mkdir(self.side.mirrored(folder))
        for entry in list(os.scandir(folder)):
            path = Path(entry.path)
            if entry.name == "__pycache__":
                continue
            if links.is_plain_folder(entry, self.side.top):
                self._fill(path)
            else:
                self._put(path, path)

    def _put(self, source: Path, path: Path) -> None:
        """Give the mirror the source, as the file that the user has at this path."""
        place = self.side.mirrored(path)
        if source.is_symlink():
            target = os.readlink(source)
            leads_to_tree = is_within(target, self.side.root) and "/.git/" not in target
            os.symlink(self.side.mirrored(target) if leads_to_tree else target, place)
        elif self._is_copied(source, path):
            shutil.copy2(source, place)
        else:
            os.symlink(source, place)

    def _is_copied(self, source: Path, path: Path) -> bool:
        """Tell whether a file is copied into the mirror, and not linked.

        A module is never a link, or the paths that it works out would leave the mirror.
        """
        if path.suffix != ".py" and path not in self.difference.tracked and source == path:
            return False
        if not (source.is_file() and os.access(source, os.R_OK)):
            return False
        return source != path or path.suffix == ".py" or source.stat().st_size <= LARGEST_COPY

    def _go_back(self) -> None:
        """Put the revision's version in the place of each changed file."""
        changed = self.difference.changed - set(self.borrowed)
        top = self.side.top
        for path in changed:
            place = Path(self.side.mirrored(path))
            is_own = is_within(os.path.realpath(place.parent), top)
            if is_own and (place.is_symlink() or place.is_file()):
                place.unlink()
                for folder in place.parents:  # the revision has no empty folders
                    if str(folder) == self.side.mirrored(self.side.root) or any(folder.iterdir()):
                        break
                    folder.rmdir()
        for path in changed:
            earlier, place = self.difference.earlier(path), Path(self.side.mirrored(path))
            if earlier.is_symlink() or earlier.is_file():
                os.makedirs(links.own_folder(str(place.parent), top), exist_ok=True)
                if os.path.lexists(place):  # the working tree has untracked files here
                    self.set_aside(str(path), os.path.join(self.side.folder, "replaced"))
                self._put(earlier, path)
        self.side.unreadable = [
            str(path)
            for path in changed
            if path.is_file() and not path.is_symlink() and not is_within(str(path), OUR_PACKAGE)
        ]
