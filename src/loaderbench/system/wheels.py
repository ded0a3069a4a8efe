"""This module gathers the wheels that another machine lacks.

pip would download all that a package needs, torch included, and would judge markers by this
machine's Python. So the requirements are followed here, and pip fetches one level at a time.
"""

import email
import subprocess
import sys
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from loaderbench.common.errors import UserError

NEWEST_GLIBC_MINOR = 28
"""torch's own wheels need this minor version of glibc 2."""
MOST_ROUNDS = 20


@dataclass(frozen=True)
class Target:
    python: str
    arch: str
    installed: dict[str, str | None]
    """`installed` maps the target's canonical package names to versions. None is taken to fit."""

    def needs(self, requirement: Requirement, extras: set[str]) -> bool:
        machine = {
            "python_version": self.python,
            "python_full_version": f"{self.python}.0",
            "platform_machine": self.arch,
            "platform_system": "Linux",
            "sys_platform": "linux",
            "os_name": "posix",
        }
        marker = requirement.marker
        return not marker or any(marker.evaluate(machine | {"extra": e}) for e in {"", *extras})

    def has(self, name: str, versions: SpecifierSet) -> bool:
        version = self.installed.get(name)
        return name in self.installed and (not version or versions.contains(version, True))

    def pip_options(self) -> list[str]:
        minors = range(NEWEST_GLIBC_MINOR, 16, -1)
        tags = [*(f"manylinux_2_{minor}" for minor in minors), "manylinux2014", "manylinux_2_5"]
        platforms = [f"--platform={tag}_{self.arch}" for tag in tags]
        return [f"--python-version={self.python}", "--only-binary=:all:", *platforms]


def run_module(*arguments: str) -> None:
    done = subprocess.run(
        [sys.executable, "-m", *arguments], capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        ending = (done.stderr or done.stdout).strip().splitlines()[-5:]
        raise UserError("\n".join([f"{arguments[0]} failed:", *ending]))


def _requirements(wheel: Path) -> list[Requirement]:
    with zipfile.ZipFile(wheel) as archive:
        name = min((n for n in archive.namelist() if n.endswith(".dist-info/METADATA")), key=len)
        lines = email.message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])
    return list(map(Requirement, lines))


def _lacking(folder: Path, roots: list[str], target: Target) -> dict[str, SpecifierSet]:
    """Return the requirements that neither the target nor the folder satisfies.

    A wheel whose version does not fit is removed from the folder.
    """
    wheels = {str(parse_wheel_filename(path.name)[0]): path for path in folder.glob("*.whl")}
    wanted: defaultdict[str, SpecifierSet] = defaultdict(SpecifierSet)
    queue, followed = list(map(Requirement, roots)), set()
    for requirement in queue:
        name, extras = str(canonicalize_name(requirement.name)), requirement.extras
        wanted[name] &= requirement.specifier
        if name in wheels and (name, *sorted(extras)) not in followed:
            followed.add((name, *sorted(extras)))
            queue += [one for one in _requirements(wheels[name]) if target.needs(one, extras)]
    for name, path in list(wheels.items()):
        if not wanted.get(name, SpecifierSet()).contains(parse_wheel_filename(path.name)[1], True):
            wheels.pop(name).unlink()
    return {n: v for n, v in wanted.items() if n not in wheels and not target.has(n, v)}


def gather(folder: Path, roots: list[str], target: Target) -> None:
    """Add to the folder until it and the target together satisfy `roots`."""
    for _ in range(MOST_ROUNDS):
        lacking = [
            f"{name}{versions}" for name, versions in _lacking(folder, roots, target).items()
        ]
        if not lacking:
            return
        options = ["--no-deps", f"--dest={folder}", *target.pip_options()]
        run_module("pip", "download", *options, *lacking)
    raise UserError(f"no set of wheels was found that satisfies {', '.join(lacking)}")
