"""This module drives asv for `loaderbench run`, from a checkout or from an installed wheel."""

import importlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from loaderbench.common.errors import UserError
from loaderbench.common.files import write_json
from loaderbench.stored.journal import journal_path_in, read_journal
from loaderbench.suite import grid
from loaderbench.suite.benchmark import ERROR_FILE
from loaderbench.suite.plan import Plan, run_name
from loaderbench.suite.request import Request, Stage
from loaderbench.system import machine
from loaderbench.system.keeper import supervised


def write_config(folder: Path, results: Path, **extra: Any) -> Path:
    config = {
        "version": 1,
        "project": "loaderbench",
        "plugins": [".loaderbench.suite.asv_plugin"],
        "dvcs": "installed",
        "repo": str(results),
        "environment_type": "current",
        "benchmark_dir": importlib.import_module("loaderbench.benchmarks").__path__[0],
        "results_dir": str(results),
    }
    write_json(folder / "asv.conf.json", config | extra)
    return folder / "asv.conf.json"


def journal_path(plan: Plan) -> Path:
    results, name = Path(plan.request.results), machine.describe().name
    return journal_path_in(results, name, run_name(plan.request), plan.comparison.name)


def _search_path() -> dict[str, str]:
    """Return PYTHONPATH with absolute entries, because asv works in other folders."""
    entries = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    return {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, entries))} if entries else {}


def is_unfinished(plan: Plan) -> bool:
    """Tell whether the plan has trials left in the stage that its request asks for."""
    if not journal_path(plan).exists():
        return True
    journal = read_journal(journal_path(plan))
    return any(plan.due(journal, repeat) for repeat in range(journal.header.repeats))


def run_in_stages(plans: list[Plan], deadline: float, tick: Callable[[], None]) -> None:
    """Answer every comparison roughly before any is answered well."""
    for stage in get_args(Stage):
        request = replace(plans[0].request, stage=stage, deadline=deadline)
        staged = [Plan(plan.comparison, request) for plan in plans]
        if unfinished := list(filter(is_unfinished, staged)):
            run_asv(request, unfinished, tick)


def run_asv(request: Request, plans: list[Plan], tick: Callable[[], None]) -> None:
    """Call `tick` now and then while asv runs the comparisons."""
    classes = grid.benchmark_classes()
    request = replace(request, comparisons=[plan.comparison.name for plan in plans])
    selection = [f"--bench=\\.{classes[plan.comparison.name].__name__}\\." for plan in plans]
    folder = Path(tempfile.mkdtemp(prefix="loaderbench-asv-"))
    config = write_config(folder, Path(request.results))
    error_file = folder / "error"
    error_file.touch()
    environment = os.environ | _search_path() | request.environment()
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        error_file.open() as error,
        supervised(
            [sys.executable, "-m", "asv", "run", f"--config={config}", "--show-stderr", *selection],
            remove=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment | {ERROR_FILE: str(error_file)},
        ) as keeper,
    ):
        message = ""
        while not message and keeper.poll() is None:
            time.sleep(0.25)
            tick()
            message = error.read()
        if message := message + error.read():
            raise UserError(message)
        # asv exits with 2 when a case failed, and that is a row like any other.
        if keeper.returncode not in (0, 2) or any(map(is_unfinished, plans)):
            log.seek(0)
            errors = re.findall(r"\w*Error: .*", text := log.read())
            raise UserError(f"asv stopped early: {errors[-1] if errors else text[-500:].strip()}")
