"""This module reads the user's git repository. It never writes to it, not even to its index."""

import filecmp
import os
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from loaderbench.common.errors import UserError
from loaderbench.system.machine import UNKNOWN_COMMIT

SUBMODULE = "160000"
CODE_SUFFIXES = (".py", ".so", ".dylib")
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta/history")
LFS_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\n")
LONGEST_POINTER = 1024


class Revision(NamedTuple):
    commit: str
    dirty: bool = False


def _git(folder: Path, *arguments: str, index: Path | None = None, text: str = "") -> str:
    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", str(folder)]
    for setting in ("sparseCheckout=false", "splitIndex=false", "fsmonitor=false"):
        command += ["-c", f"core.{setting}"]
    # A git hook sets these for its own repository, and a submodule is another.
    local = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    environment = {name: value for name, value in os.environ.items() if name not in local}
    environment |= {"GIT_INDEX_FILE": str(index)} if index else {}
    done = subprocess.run(
        [*command, *arguments], input=os.fsencode(text), capture_output=True, env=environment
    )
    if done.returncode:
        raise UserError(f"{folder}: git: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def root_of(file: Path) -> Path:
    return Path(_git(file.parent, "rev-parse", "--show-toplevel")).resolve()


def working_revision(files: list[Path]) -> Revision:
    """Return the revision of the repository that holds the first file, if one does."""
    with suppress(UserError, OSError):
        root = root_of(files[0])
        inside = [str(file) for file in files if file.is_relative_to(root)]
        changed = _git(root, "status", "--porcelain", "--untracked-files=no")
        untracked = _git(root, "ls-files", "--others", "--", *inside)
        return Revision(_git(root, "rev-parse", "--verify", "HEAD"), bool(changed or untracked))
    return Revision(UNKNOWN_COMMIT)


def commit_of(root: Path, revision: str) -> str:
    try:
        return _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except UserError:
        is_shallow = _git(root, "rev-parse", "--is-shallow-repository") == "true"
        hint = " This clone is shallow: fetch that revision first." if is_shallow else ""
        raise UserError(f"--against {revision}: {root} has no such revision.{hint}") from None


@dataclass
class Difference:
    """This says how the working tree differs from a revision, in paths of the working tree."""

    folder: Path
    """This folder holds the revision's version of each changed file."""
    tracked: set[Path] = field(default_factory=set)
    """Git tracks these files in the working tree."""
    changed: set[Path] = field(default_factory=set)
    """These files differ, or only one side has them. Code that is yet to be added counts."""
    unfetched: set[Path] = field(default_factory=set)
    """The earlier content of these changed files is only on a Git LFS server."""

    def earlier(self, file: Path) -> Path:
        """Return where the revision's version of a changed file is, if it has one."""
        return self.folder / file.relative_to(file.anchor)


def _listed(root: Path, *arguments: str, index: Path | None = None) -> list[str]:
    return list(filter(None, _git(root, *arguments, index=index).split("\0")))


def _entries(root: Path, commit: str | None) -> dict[str, tuple[str, str]]:
    """Return the mode and the object of each path of a commit."""
    entries = {}
    for entry in _listed(root, "ls-tree", "-r", "-z", commit) if commit else []:
        details, _, path = entry.partition("\t")
        mode, _, name = details.split()
        entries[path] = mode, name
    return entries


def _possibly_changed(root: Path, commit: str, index: Path) -> set[str]:
    """Return the paths that differ from a commit, and those that git was told not to look at.

    `git diff` may write its index, so it gets a copy at `index`.
    """
    users_index = root / _git(root, "rev-parse", "--git-path", "index")
    if users_index.exists():
        shutil.copy2(users_index, index)
    options = ["--name-only", "--no-renames", "--ignore-submodules", "-z"]
    names = set(_listed(root, "diff", *options, commit, "--", index=index))
    index.unlink(missing_ok=True)
    for entry in _listed(root, "ls-files", "-v", "-z"):
        if entry[0] != "H" and os.path.lexists(root / entry[2:]):
            names.add(entry[2:])
    return names


def _write_out(root: Path, commit: str, names: list[str], index: Path, folder: Path) -> None:
    _git(root, "read-tree", commit, index=index)
    options = []
    for setting in ("smudge=", "process=", "required=false"):
        options += ["-c", f"filter.lfs.{setting}"]
    command = ["checkout-index", f"--prefix={folder}{os.sep}", "-z", "--stdin"]
    _git(root, *options, *command, index=index, text="\0".join(names))
    index.unlink()


def _has_content(root: Path, file: Path) -> bool:
    """Replace a Git LFS pointer with its content, and return False if this clone lacks that."""
    if file.is_symlink() or file.stat().st_size > LONGEST_POINTER:
        return True
    if not (pointer := LFS_POINTER.match(file.read_bytes())):
        return True
    name = pointer[1].decode()
    store = root / _git(root, "rev-parse", "--git-common-dir") / "lfs" / "objects"
    if not (content := store / name[:2] / name[2:4] / name).exists():
        return False
    file.unlink()
    file.symlink_to(content.resolve())
    return True


def _are_equal(first: Path, second: Path) -> bool:
    plain = all(file.is_file() and not file.is_symlink() for file in (first, second))
    return plain and filecmp.cmp(first, second, shallow=False)


def _add_repository(root: Path, commit: str | None, difference: Difference) -> None:
    """Add the changes of a repository and its submodules to `difference`.

    Without a commit, the repository is a submodule that the revision does not have.
    """
    entries, index = _entries(root, commit), difference.folder.with_name("index")
    tracked = set(_listed(root, "ls-files", "-z"))
    submodules = {name for name in tracked if (root / name / ".git").exists()}
    submodules = {name for name in submodules if not (root / name).is_symlink()}
    names = _possibly_changed(root, commit, index) if commit else tracked - submodules
    others = _listed(root, "ls-files", "-z", "--others", "--exclude-standard")
    environments = tuple(
        name.removesuffix(mark)
        for name in others
        for mark in ENVIRONMENT_MARKS
        if name.endswith(mark)
    )
    names |= {n for n in others if n.endswith(CODE_SUFFIXES) and not n.startswith(environments)}
    earlier = [name for name in names if name in entries and entries[name][0] != SUBMODULE]
    if commit and earlier:
        _write_out(root, commit, earlier, index, difference.earlier(root))
    for file in (root / name for name in earlier):
        if not _has_content(root, difference.earlier(file)):
            difference.unfetched.add(file)
    difference.tracked |= {root / name for name in tracked - submodules}
    for file in (root / name for name in names):
        if not _are_equal(file, difference.earlier(file)):
            difference.changed.add(file)
    for name in submodules:
        mode, pinned = entries.get(name, ("", ""))
        _add_repository(root / name, pinned if mode == SUBMODULE else None, difference)


def difference_from(root: Path, commit: str, folder: Path) -> Difference:
    """Write the revision's version of each changed file below the folder. Nothing is fetched."""
    folder.mkdir()
    _add_repository(root, commit, difference := Difference(folder))
    return difference
