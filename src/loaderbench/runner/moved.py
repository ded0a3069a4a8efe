"""Lets every other module of version 0.1 be imported under the name that it had then."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_SUITE = ("asv_plugin", "driver", "measure", "plan", "request", "start")
_MEMORY = ("meter", "pagecache", "process", "shared")
_AGENT = ("batches", "census", "fetching", "hooks", "loaders", "recorder", "survey", "trend")
MODULES = {
    **{name: f"common.{name}" for name in ("errors", "files", "units")},
    **{name: f"system.{name}" for name in ("limits", "machine", "memory", "nvml")},
    **{f"memory.{name}": f"system.memory.{name}" for name in _MEMORY},
    **{f"probe.{name}": f"doctor.agent.{name}" for name in _AGENT},
    **{f"runner.{name}": f"suite.{name}" for name in _SUITE},
    "catalog": "suite.catalog",
    "probe": "doctor.agent",
    "records": "stored.schema",
    "runner.causes": "supervisor.failures",
    "runner.keeper": "system.keeper",
    "runner.launch": "supervisor.launch",
    "runner.supervisor": "supervisor.session",
    "runner.watch": "system.watch",
    "stats": "report.stats",
    "store": "stored.journal",
    "workloads.dialects": "kit.dialects",
}
NAMES = {
    "runner.keeper": {"kept": "supervised"},
    "store": {"read": "read_journal", "read_all": "read_journals", "path_for": "journal_path_in"},
}
_PACKAGES = ("memory", "probe")
_PREFIX = "loaderbench."


class MovedModules:
    """An import finder whose modules hand on the attributes of the module that replaced them."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        old = name.removeprefix(_PREFIX)
        if old == name or old not in MODULES:
            return None
        return ModuleSpec(name, self, is_package=old in _PACKAGES)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        pass

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix(_PREFIX)
        names = vars(importlib.import_module(_PREFIX + MODULES[old]))
        vars(module).update({n: value for n, value in names.items() if not n.startswith("__")})
        vars(module).update({was: names[now] for was, now in NAMES.get(old, {}).items()})


def install() -> None:
    sys.meta_path.append(MovedModules())
