"""This module coordinates a trial's ranks under torchrun. A lone process is a group of one."""

from typing import Any

import torch
import torch.distributed as dist

from loaderbench.contract import Unsupported
from loaderbench.kit.ranks import is_distributed


def join() -> None:
    if not (dist.is_available() and dist.is_gloo_available()):
        raise Unsupported("this build of torch has no gloo backend")
    dist.init_process_group("gloo")


def join_for_a_user() -> None:
    """Join the group before the user's code runs, and let that code's own joining do nothing."""
    join()
    dist.init_process_group = lambda *_, **__: None


def number() -> int:
    return dist.get_rank() if is_distributed() else 0


def count() -> int:
    return dist.get_world_size() if is_distributed() else 1


def wait() -> None:
    if count() > 1:
        dist.barrier()


def agreed(seconds: float) -> float:
    """Return rank 0's value on every rank, so that all ranks decide alike on it."""
    if count() == 1:
        return seconds
    shared = torch.tensor(seconds, dtype=torch.float64)
    dist.broadcast(shared, 0)
    return shared.item()


def from_all(mine: Any) -> list[Any]:
    gathered = [mine] * count()
    if count() > 1:
        dist.all_gather_object(gathered, mine)
    return gathered
