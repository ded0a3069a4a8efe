"""This file adds to each build its commit, and the docs for the site. The rest is in pyproject."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

STAMP = "loaderbench/commit.txt"
"""The commit, its time, and `dirty` if the source differed from it."""


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], text=True).strip()


def write_stamp(packages: Path) -> None:
    (packages / STAMP).unlink(missing_ok=True)
    if Path("src", STAMP).exists():  # this is a source distribution
        shutil.copy(Path("src", STAMP), packages / STAMP)
    elif Path(".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            changes = git("status", "--porcelain", "src", "strategies", "benchmarks")
            commit = git("log", "-1", "--format=%H %at")
            (packages / STAMP).write_text(f"{commit} dirty" if changes else commit)


def copy_manual(target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree("docs", target / "docs")
    for name in ("README.md", "LICENSE"):
        shutil.copy(name, target)


class StampedBuild(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            write_stamp(Path(self.build_lib))
            copy_manual(Path(self.build_lib, "loaderbench/manual"))


class StampedSource(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        write_stamp(Path(base_dir, "src"))


setup(cmdclass={"build_py": StampedBuild, "sdist": StampedSource})
