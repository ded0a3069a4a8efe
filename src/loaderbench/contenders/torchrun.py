"""This module turns a `torchrun` command into one that runs a single rank of the same script."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from loaderbench.common.errors import UserError
from loaderbench.system import limits, nvml

FLAGS = "-m", "--module", "--standalone", "--no-python", "--run-path", "--virtual-local-rank"
"""These options of torchrun take no value."""
ONE_RANK = {
    "RANK": 0,
    "LOCAL_RANK": 0,
    "GROUP_RANK": 0,
    "WORLD_SIZE": 1,
    "LOCAL_WORLD_SIZE": 1,
    "MASTER_ADDR": "127.0.0.1",
    "MASTER_PORT": 0,  # any free one, as several copies of the script may run at once
}


@dataclass(frozen=True)
class Job:
    one_rank: list[str]
    """This command runs the script as a job of one rank."""
    ranks_per_node: int
    ranks: int

    @contextmanager
    def on_its_share_of_the_cores(self) -> Iterator[int]:
        """Keep this process and all that it starts to one rank's cores, and give their number."""
        allowed = limits.allowed_cpus()
        share = max(1, limits.usable_cores() // self.ranks_per_node)
        if self.ranks_per_node == 1 or not hasattr(os, "sched_setaffinity"):
            yield limits.usable_cores()
            return
        os.sched_setaffinity(0, allowed[:share])
        try:
            yield share
        finally:
            os.sched_setaffinity(0, allowed)


def _python_of(launcher: str) -> str:
    beside = Path(shutil.which(launcher) or launcher).with_name("python")
    return str(beside) if beside.exists() else sys.executable


def job_of(command: list[str]) -> Job | None:
    """Return the job that a command starts with torchrun, or None for any other command."""
    if os.path.basename(command[0]) == "torchrun":
        python, words = _python_of(command[0]), command[1:]
    elif command[1:3] == ["-m", "torch.distributed.run"]:
        python, words = command[0], command[3:]
    else:
        return None
    options = {}
    while words and words[0].startswith("-"):
        name, has_value, value = words.pop(0).partition("=")
        name = name.replace("_", "-")
        options[name] = value if has_value or name in FLAGS or not words else words.pop(0)
    if not words:
        raise UserError("torchrun is given no script. Write it like: tune -- torchrun train.py")
    per_node, nodes = options.get("--nproc-per-node", "1"), options.get("--nnodes", "1")
    nodes = nodes.rpartition(":")[2]
    if per_node in ("auto", "gpu", "cpu"):
        per_node = str((per_node != "cpu" and nvml.count()) or limits.usable_cores())
    if not (per_node.isdecimal() and nodes.isdecimal() and int(per_node) and int(nodes)):
        raise UserError("tune needs torchrun's --nproc-per-node and --nnodes as numbers")
    variables = [f"{name}={value}" for name, value in ONE_RANK.items()]
    if int(per_node) > 1 and "OMP_NUM_THREADS" not in os.environ:
        variables.append("OMP_NUM_THREADS=1")  # as torchrun does
    start = [python, "-m"] if options.keys() & {"-m", "--module"} else [python]
    script = words if "--no-python" in options else [*start, *words]
    return Job(["env", *variables, *script], int(per_node), int(per_node) * int(nodes))
