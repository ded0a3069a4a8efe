"""These helpers let the ranks of a distributed job agree on a shuffle."""

import torch
import torch.distributed as dist


def is_distributed() -> bool:
    """Return whether this process has joined a process group.

    >>> is_distributed()
    False
    """
    return dist.is_available() and dist.is_initialized()


def shuffle_seed(world_size: int = 1) -> int:
    """Return a seed that differs in each run unless torch is seeded, and that all ranks share.

    Several ranks with no process group cannot agree on one, so they all get 0.

    >>> shuffle_seed(world_size=8)
    0
    """
    seed = [int(torch.randint(2**30, ()))]
    if world_size == 1:
        return seed[0]
    if not is_distributed() or dist.get_world_size() != world_size:
        return 0
    dist.broadcast_object_list(seed)
    return seed[0]
