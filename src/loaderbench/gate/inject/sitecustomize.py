"""This module makes a process of the gate keep to its side's files.

Python imports this at start-up, also in a spawned worker, as its folder is first on PYTHONPATH.
"""

import importlib.machinery
import importlib.util
import json
import os
import sys

from loaderbench.gate.file_guard import FileGuard
from loaderbench.gate.redirect import Redirect
from loaderbench.gate.side import SIDE_VARIABLE, Side


def _run_the_hidden_sitecustomize(redirect: Redirect) -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    others = [redirect.moved(one) or one for one in sys.path if os.path.abspath(one) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def _start() -> None:
    file, writable = json.loads(os.environ[SIDE_VARIABLE])
    side = Side.load(file)
    guard = FileGuard(side, writable)
    redirect = Redirect(side, guard.note)
    _run_the_hidden_sitecustomize(redirect)
    redirect.install()
    guard.install()


_start()
