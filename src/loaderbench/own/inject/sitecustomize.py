"""Makes a process import a repository's modules from the copy of another revision.

Python imports this at start-up, also in a spawned worker, as its folder is first on PYTHONPATH.
It holds however the repository came to be importable: by a path, or by an editable install.
"""

import importlib.machinery
import importlib.util
import json
import os
import sys
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
ROOT, COPY = json.loads(os.environ["LOADERBENCH_CHECKOUT"])
ENVIRONMENTS = tuple(os.path.realpath(path) + os.sep for path in (sys.prefix, sys.base_prefix))


def _in_the_copy(path: str) -> str | None:
    """None for what is not the repository's own, such as an environment that lies in it."""
    real = os.path.realpath(path) + os.sep
    others = tuple(path for path in ENVIRONMENTS if path.startswith(ROOT + os.sep))
    if real.startswith(ROOT + os.sep) and not real.startswith((*others, COPY + os.sep)):
        return os.path.normpath(COPY + real.removeprefix(ROOT))
    return None


class _OtherRevision:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name.partition(".")[0] == "loaderbench":  # both sides have to talk to one supervisor
            return None
        finders = (one for one in sys.meta_path if one is not self and hasattr(one, "find_spec"))
        spec = next(filter(None, (one.find_spec(name, path, target) for one in finders)), None)
        if spec and spec.has_location and spec.origin and (file := _in_the_copy(spec.origin)):
            if os.path.exists(file):
                return importlib.util.spec_from_file_location(name, file)
            is_package = spec.submodule_search_locations is not None
            folder = os.path.dirname(os.path.dirname(file) if is_package else file)
            if not (spec := importlib.machinery.PathFinder.find_spec(name, [folder])):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        elif spec and spec.submodule_search_locations and not spec.has_location:
            folders = list(spec.submodule_search_locations)
            if any(map(_in_the_copy, folders)):
                spec.submodule_search_locations = [_in_the_copy(one) or one for one in folders]
        return spec


def _run_the_hidden_sitecustomize() -> None:
    others = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_run_the_hidden_sitecustomize()
sys.path += filter(None, map(_in_the_copy, list(sys.path)))  # for modules that have gone since
sys.meta_path.insert(0, _OtherRevision())
