"""This module finds what each side really loaded, and whether that rules out a comparison."""

import importlib.metadata
import json
import os
import re
import site
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loaderbench.contenders.checkout import Difference
from loaderbench.gate.mirror import OUR_PACKAGE
from loaderbench.gate.side import Side, is_within

Uses = defaultdict[str, set[str]]
"""This maps each use (code, read, asked, listed or refused) to the paths that a side used so."""
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
PROJECT_NAME = re.compile(r"""(?:^|[(,])\s*name\s*=\s*["']?([\w.-]+)""", re.MULTILINE)
PROSE = (".md", ".rst")
DENIAL = re.compile(r"Permission denied|PermissionError|cannot be opened|readonly database")
"""Libraries say in these words that the kernel has kept them from a file."""
SHARED_MEMORY = "/dev/shm"
WHERE_TO_WRITE = (
    "Each side has its own copy of the repository, of the folders around it and of `~`, so write "
    "to a path that is relative to one of those, or to tempfile.gettempdir()."
)


def take_uses(side: Side) -> Uses:
    """Return what the side's processes have logged since the last call."""
    uses: Uses = defaultdict(set)
    with suppress(FileNotFoundError):
        for line in Path(side.log).read_text().splitlines():
            with suppress(ValueError):  # a worker may be killed in the middle of a line
                use, path = json.loads(line)
                uses[use].add(path)
        os.unlink(side.log)
    return uses


def library_folders(root: str) -> list[str]:
    """Return the folders of Python and its packages, but none that holds the repository."""
    folders = [sys.prefix, sys.base_prefix, *site.getsitepackages(), site.getusersitepackages()]
    folders += [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    folders += [OUR_PACKAGE, *map(os.path.realpath, folders)]
    return [folder for folder in folders if not is_within(root, folder)]


def _content(file: Path) -> bytes:
    with suppress(OSError):
        return file.read_bytes().strip()
    return b""


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").exists()


def _has_same_import_name(file: Path, source: Path) -> bool:
    """Tell whether a file of the repository could be imported by the name of an installed one."""
    searched = {Path(os.path.abspath(entry)) for entry in sys.path}
    bases = [folder for folder in file.parents if folder in searched]
    bases += [folder for folder in file.parents if not _is_package(folder)]
    name = file.relative_to(bases[0]).parts
    return source.parts[-len(name) :] == name and not _is_package(source.parents[len(name) - 1])


@dataclass
class Provenance:
    root: Path
    revision: str
    difference: Difference
    trusted: list[str]
    borrowed: list[Path]

    def objections(self, side: Side, uses: Uses, *, is_earlier: bool) -> Iterator[str]:
        """Yield each reason why what this side did cannot be compared with the other side."""
        used = {path for paths in uses.values() for path in paths}
        for path in sorted(uses["read"] | uses["asked"]):
            is_shared = is_within(path, SHARED_MEMORY) and not is_within(path, *self.trusted)
            if is_shared and not is_within(path, side.folder) and os.path.isfile(path):
                yield (
                    f"Both sides would share {path}, which either may have written. If it is data "
                    f"that neither writes, pass --trust {path}."
                )
        if is_earlier:
            yield from self._of_the_other_version(side, uses, used)
        if not self.difference.changed:
            return
        code = {Path(side.original(path)) for path in uses["code"]}
        code = {file for file in code if not is_within(str(file), OUR_PACKAGE, *self.trusted)}
        libraries = library_folders(side.root)
        own = {f for f in code if f.is_relative_to(self.root) and not is_within(str(f), *libraries)}
        for file in self._copies(code - own):
            yield (
                f"{file} is installed as a copy of this project's code, so both sides would run "
                "the same code. Install the project with `pip install --editable`. If the file is "
                f"another project's, pass --trust {file}."
            )
        if is_earlier:
            yield from self._of_built_code(own, {Path(side.original(path)) for path in used})

    def _of_the_other_version(self, side: Side, uses: Uses, used: set[str]) -> Iterator[str]:
        for file in sorted(self.difference.unfetched):
            if side.mirrored(file) in uses["read"]:
                yield (
                    f"{file} is in Git LFS, and this clone lacks its content at {self.revision}. "
                    f"Run `git lfs fetch origin {self.revision}` first."
                )
        listed = {os.path.realpath(path) for path in uses["listed"]}
        reached = {
            os.path.realpath(path)
            for path in used - uses["listed"]
            if not is_within(path, side.top)
        }
        for file in sorted(self.difference.changed - set(self.borrowed)):
            is_on_both = os.path.lexists(file) and os.path.lexists(self.difference.earlier(file))
            is_missed = not is_on_both and file.suffix != ".py" and str(file.parent) in listed
            is_read = str(file) in reached and not is_within(str(file), OUR_PACKAGE)
            if is_read or is_missed:
                yield (
                    f"{file} has changed, and the code at {self.revision} reaches the working "
                    "tree's version by an absolute path. Make that path relative to the working "
                    "folder or to `__file__`, in a commit of its own."
                )

    def _of_built_code(self, loaded: set[Path], used: set[Path]) -> Iterator[str]:
        """Yield an objection to each untracked module that a changed file may have gone into.

        Git does not know what such a module was built from, so any change may be its source.
        """
        changed = self.difference.changed
        sources = sorted(f for f in changed - used - set(self.borrowed) if f.suffix not in PROSE)
        for file in sorted(loaded - self.difference.tracked - changed - set(self.borrowed)):
            if sources and file.is_file() and file.name != "_version.py":
                yield (
                    f"Both sides would run {file}, which git does not track, while "
                    f"{sources[0].relative_to(self.root)} has changed. If the change does not go "
                    f"into that file, pass --trust {file.relative_to(self.root)}."
                )

    def _copies(self, loaded: set[Path]) -> Iterator[Path]:
        """Yield the files from outside the repository that are the project's all the same."""
        ours = defaultdict(list)
        for file in self.difference.tracked | self.difference.changed:
            if file.suffix == ".py":
                ours[file.name].append(file)
        standard = Path(sysconfig.get_path("stdlib"))
        installed = self._installed_files()
        for file in sorted(loaded):
            is_standard = file.is_relative_to(standard) and "site-packages" not in file.parts
            if is_standard or not file.is_file():
                continue
            if file in installed or any(self._is_copy(file, one) for one in ours[file.name]):
                yield file

    def _is_copy(self, file: Path, source: Path) -> bool:
        """Tell whether an installed file is a copy of a source file of the repository.

        A copy of a changed file has its import name or content. That of another file has both.
        """
        same_name = _has_same_import_name(file, source)
        is_changed = source in self.difference.changed
        if not (same_name or is_changed):
            return False
        versions = _content(source), _content(self.difference.earlier(source))
        same_content = bool(content := _content(file)) and content in versions
        return (same_name or same_content) if is_changed else same_content

    def _installed_files(self) -> set[Path]:
        """Return the files of the installed packages that have the name of a project here."""
        files: set[Path] = set()
        projects = (file for file in self.difference.tracked if file.name in PROJECT_FILES)
        for project in projects:
            text = _content(project).decode(errors="replace")
            declared = re.split(r"^\[(?:project|tool\.poetry|metadata)\]|setup\(", text, flags=re.M)
            if len(declared) > 1 and (name := PROJECT_NAME.search(declared[1])):
                for package in importlib.metadata.distributions(name=name[1]):
                    copied = (f for f in package.files or [] if "editable" not in f.name)
                    files |= {Path(os.path.abspath(file.locate())) for file in copied}
        return files


def denial(reason: str, uses: Uses) -> str:
    """Return why the gate cannot run code that failed for a file that it was kept from, or ''."""
    if not DENIAL.search(reason):
        return ""
    if refused := [path for path in uses["refused"] if os.path.basename(path) in reason]:
        return f"It writes to {max(refused, key=len)}, which is one of your files. {WHERE_TO_WRITE}"
    return (
        "The gate lets no code write to your files, or read the other side's version of one, and "
        f"this code was stopped: {reason.rstrip('.')}. {WHERE_TO_WRITE}"
    )
