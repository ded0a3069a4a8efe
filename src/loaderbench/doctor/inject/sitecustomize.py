"""Python imports this at start-up: `doctor` and `tune` put its folder first on PYTHONPATH."""

import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
import time
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
PACKAGE = os.path.dirname(os.path.dirname(HERE))
BEGAN = time.perf_counter()


def _run_the_hidden_sitecustomize() -> None:
    others = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def _module(name: str, folder: str) -> Any:
    """Import a module of the running loaderbench, which the script's environment may lack."""
    package = name.partition(".")[0]
    if package not in sys.modules:
        spec = importlib.util.spec_from_file_location(package, os.path.join(folder, "__init__.py"))
        assert spec and spec.loader
        sys.modules[package] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[package])
    return importlib.import_module(name)


def import_loaderbench() -> None:
    _module("loaderbench", PACKAGE)


def _take_up_tunes_order(torch: Any) -> None:
    """Install `tune`'s hooks, once torch has been imported.

    They wait until then so that a launcher written in Python passes LOADERBENCH_ORDER on.
    """
    _module("loaderbench.contenders.script", PACKAGE).install(torch, BEGAN)


_run_the_hidden_sitecustomize()
DOCTOR = os.path.dirname(HERE)
if "LOADERBENCH_ORDER" in os.environ and sys.version_info[:2] >= (3, 10):
    if patched := json.loads(os.environ["LOADERBENCH_ORDER"])["task"]["patched"]:
        _module("loaderbench.trial.overlay", PACKAGE).at_start_up(*patched)
    patching = _module("_loaderbench_doctor.agent.patching", DOCTOR)
    patching.after_import({"torch": _take_up_tunes_order})
if "LOADERBENCH_AGENT" in os.environ and sys.version_info[:2] >= (3, 10):
    _module("_loaderbench_doctor.agent.hooks", DOCTOR).install()
