"""This plugin fits asv to the suite. asv.conf.json loads it, so plain asv commands get it too.

It adds an environment type and a repository type. Where asv has no hook, `setup` wraps asv's own
functions, which is why pyproject.toml holds asv to one minor version.
"""

import atexit
import json
import os
import re
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from asv import benchmarks, environment, repo, results, util
from asv.commands.run import Run
from asv.console import log
from asv.machine import Machine

from loaderbench.common import files
from loaderbench.common.errors import UserError
from loaderbench.kit.files.atomic import replacing
from loaderbench.suite.request import Request
from loaderbench.system import machine
from loaderbench.system.keeper import LONGEST_TMPDIR

NAMED_VERSIONS = ("torch", "numpy", "pillow")
API_VERSIONS = {
    "machine.json": Machine.api_version,
    "benchmarks.json": benchmarks.Benchmarks.api_version,
}


class CurrentEnvironment(environment.Environment):
    """This asv environment is the running interpreter.

    Unlike asv's "existing", it is named by versions, not by a path.
    """

    tool_name = "current"
    matches_python_fallback = False

    def __init__(self, conf: Any, python: str, requirements: Any, tagged_env_vars: Any) -> None:
        versions = dict(machine.versions())
        self._python = re.sub(r"(?<=\d)\.\d+((a|b|rc)\d+)?(?=t?$)", "", versions.pop("python"))
        self._other_commit: list[str] = []
        """While another commit is measured, this list has the folder that holds its package."""
        self._requirements = versions
        size = {("nobuild", "LOADERBENCH_PROFILE"): Request.current().profile}
        super().__init__(conf, self._python, versions, tagged_env_vars | size)

    @property
    def name(self) -> str:
        named = [f"{n}{self._requirements.get(n)}" for n in NAMED_VERSIONS]
        others = files.digest(self._requirements, 4)
        parts = [f"py{self._python}", *named, others, self.env_vars["LOADERBENCH_PROFILE"]]
        return str(util.sanitize_filename("-".join(parts)))

    @classmethod
    def matches(cls, python: str) -> bool:
        return False

    def create(self) -> None:
        pass

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        """Build another commit into a folder of its own, where it uses the installed libraries."""
        self._other_commit = []
        if commit_hash == machine.revision().commit:
            return
        built = Path(self._path, "commits", commit_hash).absolute()
        if not built.exists():
            built.parent.mkdir(parents=True, exist_ok=True)
            self.checkout_project(repo, commit_hash)
            with tempfile.TemporaryDirectory(dir=built.parent) as draft:
                pip = ["-m", "pip", "install", "--no-deps", f"--target={draft}/package"]
                self.run([*pip, os.path.abspath(self._build_root)], timeout=self._install_timeout)
                Path(draft, "package").rename(built)
        self._other_commit = [str(built)]

    def run(self, args: list[str], **kwargs: Any) -> Any:
        kwargs["env"] = dict(kwargs.get("env") or os.environ)
        if path := os.pathsep.join(
            filter(None, [*self._other_commit, os.environ.get("PYTHONPATH")])
        ):
            kwargs["env"] |= {
                "PYTHONPATH": path,
                "ASV_PYTHONPATH": path,
            }  # asv drops the first alone
        return util.check_output([sys.executable, *args], **kwargs)


class InstalledRepo(repo.NoRepository):
    """This stand-in for git has the installed commit and the stored results' commits as history."""

    dvcs = "installed"
    _default_branch = "main"

    def __init__(self, url: str, path: str) -> None:
        self._dates = {result.commit_hash: result.date for result in results.iter_results(url)}

    def get_hash_from_name(self, name: str | None) -> str:
        return name if name and name in self._dates else machine.revision().commit

    def get_date(self, commit: str) -> int:
        return int(self._dates.get(commit, machine.revision().timestamp * 1000))

    def get_branch_commits(self, branch: str | None) -> list[str]:
        return sorted(self._dates, key=self.get_date, reverse=True)

    def get_revisions(self, commits: set[str]) -> dict[str, int]:
        return {commit: n for n, commit in enumerate(sorted(commits, key=self.get_date))}

    def get_range_spec(self, first: str, second: str) -> tuple[str, str]:
        return first, second

    def get_hashes_from_range(self, span: tuple[str, str]) -> list[str]:
        after, until = map(self.get_date, span)
        return [c for c in self.get_branch_commits(None) if after < self.get_date(c) <= until]


def damage(path: Path) -> str:
    """Return why asv cannot read one of its own stored files, or ''."""
    try:
        util.load_json(str(path), API_VERSIONS.get(path.name, results.Results.api_version))
        if path.name not in API_VERSIONS:
            results.Results.load(str(path))
    except (util.UserError, OSError, ValueError, TypeError, AttributeError, KeyError):
        return f"{path}: damaged, or from a newer asv"
    return ""


def _write_json(
    path: str, data: Any, api_version: int | None = None, compact: bool = False
) -> None:
    """Write JSON for asv. A stored file is replaced atomically, and never if it is unreadable."""
    target = Path(path)
    if target.name not in API_VERSIONS and not target.with_name("machine.json").exists():
        _asv_write_json(path, data, api_version, compact)  # no result, but asv's own state
        return
    if target.exists() and (why := damage(target)):
        log.warning(f"{why}: left as it is")
        return
    if target.name == "benchmarks.json" and target.exists():
        data = _with_stored_cases(data, json.loads(target.read_text()))
    with replacing(target) as draft:
        _asv_write_json(str(draft), data, api_version, compact)


def _with_stored_cases(found: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """Return the benchmarks that were found, merged with the stored ones and their cases.

    asv publishes only the cases in benchmarks.json, and grids differ by size and machine.
    """
    merged = dict(stored)
    for name, benchmark in found.items():
        cases = [*stored.get(name, benchmark)["params"][0], *benchmark["params"][0]]
        merged[name] = benchmark | {"params": [[c for c in dict.fromkeys(cases) if c != "'none'"]]}
        merged[name]["params"][0] = merged[name]["params"][0] or ["'none'"]
    return merged


def _load_data(self: Any, results_dir: str) -> None:
    path = Path(results_dir, self._filename)
    if path.exists() and not damage(path):
        _asv_load_data(self, results_dir)


def _load_machine(*_: Any, **__: Any) -> Any:
    """Describe the machine by its hardware, in place of its host name and ~/.asv-machine.json."""
    found, described = machine.describe(), Machine()
    vars(described).update(machine=found.name, os=found.os, arch=found.arch, cpu=found.cpu)
    vars(described).update(num_cpu=str(found.cores), ram=str(found.ram_bytes))
    if found.gpu:
        vars(described).update(gpu=found.gpu, driver=found.driver)
    return described


def _is_dry(conf: Any, options: dict[str, Any]) -> bool:
    """Tell whether an `asv run` should store nothing.

    By asv's convention, that includes `--quick`, and an existing Python with no commit named.
    """
    specs = options.get("env_spec") or [conf.environment_type or ""]
    existing = any(spec.startswith("existing") or spec == ":same" for spec in specs)
    unnamed = existing and not options.get("set_commit_hash")
    return bool(options.get("dry_run") or options.get("quick") or unnamed)


def _run(conf: Any, **options: Any) -> Any:
    """Give all of one `asv run`'s benchmark processes the same request."""
    try:
        request = replace(Request.current(), results=os.path.abspath(conf.results_dir))
    except UserError as error:
        raise util.UserError(str(error)) from None
    if _is_dry(conf, options):
        throwaway = tempfile.mkdtemp(prefix="loaderbench-dry-")
        atexit.register(shutil.rmtree, throwaway, ignore_errors=True)
        conf.results_dir, request = throwaway, replace(request, results=throwaway)
    os.environ.update(request.environment())
    conf.matrix.setdefault("env_nobuild", {})["LOADERBENCH_PROFILE"] = [request.profile]
    for entry in conf.include:
        entry.setdefault("env_nobuild", {})["LOADERBENCH_PROFILE"] = request.profile
    if sys.platform == "linux" and not conf.launch_method:
        # asv starts a process for each value that it looks up. Its fork server needs a socket.
        fits = len(os.fsencode(tempfile.gettempdir())) <= LONGEST_TMPDIR
        conf.launch_method = "forkserver" if fits else "spawn"
    return _asv_run(conf, **options | {"record_samples": True})


_asv_write_json, _asv_load_data, _asv_run = util.write_json, results.Results.load_data, Run.run


def setup() -> None:
    util.write_json = _write_json
    results.Results.load_data = _load_data
    Machine.load = _load_machine
    Run.run = _run
