"""Reading the user's git repository. Nothing here writes to it, not even to its index."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loaderbench.common.errors import UserError
from loaderbench.system.machine import UNKNOWN_COMMIT

SUBMODULE = "160000"


class Revision(NamedTuple):
    commit: str
    dirty: bool = False


def _git(folder: Path, *arguments: str, index: Path | None = None) -> str:
    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", str(folder)]
    for setting in ("sparseCheckout=false", "splitIndex=false", "fsmonitor=false"):
        command += ["-c", f"core.{setting}"]
    # A git hook sets these for its own repository, and a submodule is another.
    local = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    environment = {name: value for name, value in os.environ.items() if name not in local}
    environment |= {"GIT_INDEX_FILE": str(index)} if index else {}
    done = subprocess.run([*command, *arguments], capture_output=True, env=environment)
    if done.returncode:
        raise UserError(f"{folder}: git: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def root_of(file: Path) -> Path:
    return Path(_git(file.parent, "rev-parse", "--show-toplevel")).resolve()


def working_revision(files: list[Path]) -> Revision:
    """That of the repository which holds the first file, if one does."""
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


def copy_revision(root: Path, commit: str, copy: Path) -> None:
    """What git does not track, such as data and compiled modules, is linked to the user's own."""
    copy.mkdir(parents=True, exist_ok=True)
    index = copy.with_name(f"{copy.name}.index")
    _git(root, "read-tree", commit, index=index)
    _git(root, "checkout-index", "--all", f"--prefix={copy}{os.sep}", index=index)
    index.unlink()
    for entry in filter(None, _git(root, "ls-tree", "-r", "-z", commit).split("\0")):
        details, _, path = entry.partition("\t")
        mode, _, pinned = details.split()
        if mode == SUBMODULE and (root / path / ".git").exists():
            copy_revision(root / path, pinned, copy / path)
        elif (copy / path).is_symlink() and not (copy / path).exists():  # it leads out of the tree
            (copy / path).unlink()
            (copy / path).symlink_to(root / path)
    for path in filter(None, _git(root, "ls-files", "-z", "--others", "--directory").split("\0")):
        link = copy / path
        is_in_copy = link.parent.resolve().is_relative_to(copy)
        if is_in_copy and "__pycache__" not in link.parts and not os.path.lexists(link):
            with suppress(FileExistsError, NotADirectoryError):  # there, its folder was a file
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(root / path)


def own_copy_of(file: Path, root: Path, copy: Path) -> tuple[Path, bool]:
    """The file's place in the copy, and whether it is new and so is the working tree's.

    It is never left as a link, or the paths that it works out would lead to the working tree.
    """
    place = copy
    for part in file.relative_to(root).parts[:-1]:
        place /= part
        if place.is_symlink():
            target = place.resolve()
            place.unlink()
            place.mkdir()
            for entry in target.iterdir():
                (place / entry.name).symlink_to(entry)
    place /= file.name
    is_new = place.is_symlink() or not place.exists()
    if is_new:
        place.unlink(missing_ok=True)
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, place)
    return place, is_new
