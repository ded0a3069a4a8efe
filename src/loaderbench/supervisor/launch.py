"""This module builds the command that starts a trial, alone or under torchrun."""

import ctypes.util
import os
import platform
import sys
from pathlib import Path

from loaderbench.common.errors import UserError
from loaderbench.contract import Settings, Unsupported
from loaderbench.contract.settings import ALLOCATOR_VARIABLES
from loaderbench.system import machine, paging
from loaderbench.trial.messages import (
    ORDER_VARIABLE,
    FunctionTask,
    Order,
    ScriptTask,
    SurveyTask,
    encode,
)

TRIAL = ["-m", "loaderbench.trial"]
INJECTED = Path(__file__).parents[1] / "doctor" / "inject"
"""The `sitecustomize` in this folder carries out a trial's order inside a user's script."""
ENTER_SIDE = ["-m", "loaderbench.gate.enter"]
"""This program confines a command to one side of a gate, and then becomes that command."""
MEETING = {"MASTER_ADDR": "master-addr", "MASTER_PORT": "master-port", "NODE_RANK": "node-rank"}
"""Nodes find each other by these variables, each of which fills the torchrun option beside it."""


def require_meeting_place(nodes: int) -> None:
    if nodes == 1:
        return
    if missing := [name for name in MEETING if not os.environ.get(name)]:
        raise UserError(f"--set nodes={nodes} needs these variables set: {', '.join(missing)}")
    if os.environ["NODE_RANK"] not in map(str, range(nodes)):
        raise UserError(f"NODE_RANK is {os.environ['NODE_RANK']!r}, and not 0 to {nodes - 1}")


def allocator_variables(allocator: str) -> dict[str, str]:
    if allocator == "glibc":
        return {}
    if platform.libc_ver()[0] != "glibc":
        raise Unsupported("allocators can be swapped only on Linux with glibc")
    if allocator.endswith("-huge") and paging.huge_pages() not in ("always", "madvise"):
        raise Unsupported("this kernel has transparent huge pages turned off")
    if allocator == "glibc-huge" and int(platform.libc_ver()[1].split(".")[1]) < 35:
        raise Unsupported("malloc asks for huge pages only from glibc 2.35 on")
    if allocator in ALLOCATOR_VARIABLES:
        return ALLOCATOR_VARIABLES[allocator]
    if library := ctypes.util.find_library("jemalloc"):
        return {"LD_PRELOAD": f"{library} {os.environ.get('LD_PRELOAD', '')}".strip()}
    raise Unsupported("jemalloc is not installed: apt-get install libjemalloc2")


def variables_for(settings: Settings) -> dict[str, str]:
    """Return the environment variables that select the settings' allocator and GIL mode.

    Raise Unsupported where this system cannot have those settings.
    """
    if settings.gil == "off" and not machine.FREE_THREADED:
        raise Unsupported("it needs a free-threaded Python, such as python3.14t")
    # Left to itself, Python turns the GIL on for Triton, which torchvision imports.
    chosen = machine.FREE_THREADED and settings.gil in ("on", "off")
    gil = {"PYTHON_GIL": "1" if settings.gil == "on" else "0"} if chosen else {}
    return gil | allocator_variables(settings.allocator)


def _searching_first(folder: Path) -> dict[str, str]:
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    }


def command(order: Order) -> tuple[list[str], dict[str, str]]:
    """Return the arguments and the environment of the trial's process."""
    environment = os.environ | {
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        ORDER_VARIABLE: encode(order),
        **variables_for(order.settings),
    }
    if isinstance(order.task, ScriptTask):
        return order.task.command, environment | _searching_first(INJECTED)
    python = [sys.executable]
    if isinstance(order.task, FunctionTask | SurveyTask) and order.task.source.side:
        trials_folder = os.path.dirname(order.scratch)
        python += [*ENTER_SIDE, order.task.source.side, trials_folder, sys.executable]
    if not order.task.distributed:
        return [*python, *TRIAL], environment
    settings = order.settings
    options = [f"--nnodes={settings.nodes}", f"--nproc-per-node={settings.ranks}"]
    if settings.nodes > 1:
        options += [f"--{option}={os.environ[name]}" for name, option in MEETING.items()]
    else:
        options += ["--standalone", "--local-addr=127.0.0.1"]
        if sys.platform == "linux":
            environment["GLOO_SOCKET_IFNAME"] = "lo"
    return [*python, "-m", "torch.distributed.run", *options, *TRIAL], environment
