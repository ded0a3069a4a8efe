"""This module times the steps of a loader's sample in a fork, once `doctor` has seen enough.

`doctor` writes the loader's name into the file `WANTED`, and the fork leaves the steps in `FOUND`.
"""

import importlib
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

from . import schema
from .isolation import in_a_fork

WANTED, FOUND = "steps-wanted", "steps.json"
LONGEST_S = 8


def wanted_loader() -> str:
    """Return the name of the loader whose steps are asked for, to one process only, or ''."""
    path = Path(os.environ[schema.FOLDER_VARIABLE], f"{WANTED}-{os.getpid()}")
    if not path.exists():
        return ""
    name = path.read_text(encoding="utf-8")
    path.unlink()
    return name


def time_the_steps(loader: Any) -> None:
    path = Path(os.environ[schema.FOLDER_VARIABLE], FOUND)

    def work() -> None:
        signal.alarm(LONGEST_S)
        rows = []
        try:
            # Only this fork imports the rest of loaderbench, so the script is left as it was.
            sys.modules["sitecustomize"].import_loaderbench()
            table = importlib.import_module("loaderbench.trial.steps.table")
            rows = table.Steps(loader, lambda: None).rows
        finally:
            path.with_suffix(".draft").write_text(json.dumps(rows))
            path.with_suffix(".draft").replace(path)

    in_a_fork(work)
