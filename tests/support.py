"""Running the product as a user does, and its strategies inside the test process."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from loaderbench import workloads
from loaderbench.contract import Settings
from loaderbench.contract.overrides import parse_overrides
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.report.rows import of_journals
from loaderbench.suite import catalog, grid, user_data
from loaderbench.suite.measure import measure
from loaderbench.suite.plan import Plan
from loaderbench.suite.request import Request
from loaderbench.supervisor import rounds
from loaderbench.workloads import scan, userdata
from loaderbench.workloads.base import Manifest

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "loaderbench"]
TINY_SETTINGS = {"items": 256, "batch_size": 16, "seconds": 0}
TINY = [word for name, value in TINY_SETTINGS.items() for word in ("--set", f"{name}={value}")]
MIB = 2**20


def cli(*arguments, code=0, prefix=()):
    done = subprocess.run(
        [*prefix, *COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=900,
    )
    assert "Traceback" not in done.stderr + done.stdout, done.stderr
    assert done.returncode == code, done.stdout + done.stderr
    return done


def sets(**settings):
    return [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]


def rows(*arguments, prefix=()):
    """The rows of `loaderbench run`, by strategy."""
    cli("run", *arguments, "--json", "out.json", prefix=prefix)
    return {row["strategy"]: row for row in json.loads(Path("out.json").read_text())["rows"]}


def measured(comparison, ram=None, **settings):
    """The same rows from the same real trials, but without the seconds that asv takes to start."""
    overrides = parse_overrides(sets(**settings)[1::2])
    request = Request(overrides=overrides, ram=ram, results=str(Path("results").absolute()))
    journal = measure(Plan(grid.comparison(comparison), request))
    return {row["strategy"]: row for row in of_journals([journal])}


def checker_of(workload, strategy, folder, **settings):
    from loaderbench.trial.check import Checker

    found, settings = catalog.strategies(workload)[strategy], {"batch_size": 4, **settings}
    declared = {"bare": "BARE" in found.flags, "about": found.about}
    return Checker(folder, Manifest.load(folder), Settings(**settings), **declared)


def names_of(workload, strategy):
    """A strategy's top-level names, as a trial has them."""
    from loaderbench.trial.variants import namespace_of

    found = catalog.strategies(workload)[strategy]
    return namespace_of(found.module, found.variant_number)


def build(workload, strategy, folder, **settings):
    """A strategy's loader and a checker for it."""
    scratch = Path("scratch", strategy).absolute()
    scratch.mkdir(parents=True, exist_ok=True)
    data = Manifest.load(folder).data(folder, scratch)
    loader = names_of(workload, strategy)["loader"](data, Settings(**{"batch_size": 4, **settings}))
    return loader, checker_of(workload, strategy, folder, **settings)


def consume(loader, checker, epochs=(False, True)):
    for thorough in epochs:
        for batch in loader:
            checker.take(batch, thorough=thorough)
        checker.end_epoch(thorough=thorough)


def verdict(workload, strategy, folder):
    from loaderbench.contract import Unsupported
    from loaderbench.kit import MissingLibrary
    from loaderbench.trial.check import Wrong

    try:
        consume(*build(workload, strategy, folder), epochs=[True])
    except Wrong as error:
        return "wrong", str(error)
    except (Unsupported, MissingLibrary) as error:
        return "skipped", str(error)
    return "ok", ""


def lacks_ffmpeg(strategy):
    """The reason to skip a strategy that needs FFmpeg here, or ''."""
    from loaderbench.kit import MissingLibrary, ffmpeg

    source = strategy.path.read_text(encoding="utf-8")
    try:
        for check in (ffmpeg.require_for_spdl, ffmpeg.require_for_torchcodec):
            if f"{check.__name__}()" in source:
                check()
    except MissingLibrary as error:
        return str(error)
    return ""


def runnable(workload):
    found = catalog.strategies(workload).values()
    return [s.name for s in found if not (s.missing() or s.ceiling or lacks_ffmpeg(s))]


def started_by_this_test():
    """Living processes that inherited this test's cache folder, however they were detached."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            mine = process.environ().get("LOADERBENCH_CACHE") == os.environ["LOADERBENCH_CACHE"]
            if mine and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def with_tmpfs(folder, size, script='exec "$@"'):
    """A command prefix that mounts a small file system which only that command sees."""
    prefix = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-c"]
    mount = f"mount -t tmpfs -o size={size} none {folder}"
    if subprocess.run([*prefix, mount], capture_output=True).returncode:
        pytest.skip("cannot make a mount namespace")
    return [*prefix, f"{mount} && {script}", "sh"]


def prepared(workload, path, options=None, items=100):
    """The folder that a workload makes of a user's files, before the baseline is screened."""
    workload = workloads.get(workload)
    files = scan.look_into(Path(path), workload.files_wanted(items))
    if workload.prepare:
        return workload.prepare(files, options or ReadOptions(), items)
    return userdata.prepare(workload, files, options or ReadOptions(), items)


def workload_for(path):
    """The workload that `run --data` chooses."""
    [comparison] = user_data.look_into(Path(path), [], Request(), ReadOptions()).comparisons
    return comparison.workload


def make_up_trials(monkeypatch, trial_of):
    """Stand in for every timed trial with `trial_of(case, task)`."""

    def run_together(entries, *_):
        return (trial_of(entry.case, entry.task) for entry in entries)

    monkeypatch.setattr(rounds, "run_together", run_together)
    monkeypatch.setattr("loaderbench.tune.search.Search.inspect", lambda _: None)


def pass_every_check(monkeypatch):
    """Stand in for `tune`'s check, where the trials are made up too."""
    from loaderbench.check.verdict import Verdict
    from loaderbench.stored.schema import Trial
    from loaderbench.supervisor import recording
    from loaderbench.tune import proof

    found = recording.Recorded(Trial("", 0, "ok"), record=object())
    monkeypatch.setattr(recording, "record_once", lambda *_: found)
    monkeypatch.setattr(recording, "beside", lambda reference, plan, workers: plan)
    monkeypatch.setattr(proof.one_rank, "account_of", lambda *_: "")
    for name in ("judge", "of_reference"):
        monkeypatch.setattr(proof, name, lambda *_: Verdict("", "values"))


def is_on_the_first_screen(locator):
    bottom = locator.evaluate("part => part.getBoundingClientRect().bottom + scrollY")
    return locator.is_visible() and bottom <= locator.page.viewport_size["height"]
