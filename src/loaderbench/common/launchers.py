"""This module knows the programs that start a script on several ranks."""

import os

LAUNCHERS = ("torchrun", "accelerate", "deepspeed", "mpirun", "torch.distributed.run")


def launcher_of(command: list[str]) -> str:
    """Return the name of the launcher with which a command begins, or ''."""
    return next((name for name in map(os.path.basename, command[:3]) if name in LAUNCHERS), "")
