"""This module holds all that the kit and the trials take of torch's private names."""

from typing import Any

import torch
from torch.utils.data._utils import worker
from torch.utils.data._utils.collate import collate, default_collate_fn_map
from torch.utils.data._utils.pin_memory import pin_memory

__all__ = ["collate", "default_collate_fn_map", "pin_memory"]
Iterator = torch.utils.data.dataloader._BaseDataLoaderIter
WorkerInfo = worker.WorkerInfo


def set_worker_info(info: Any) -> None:
    """Make `get_worker_info` return `info` in this process."""
    worker._worker_info = info


def shared_storage(size: int) -> torch.UntypedStorage:
    return torch.UntypedStorage._new_shared(size)


def promised_length(loader: Any) -> int | None:
    """Return the length that a stream had when `len(loader)` was last called."""
    return loader._IterableDataset_len_called


def is_profiling() -> bool:
    return torch.autograd._profiler_enabled()


def default_store() -> Any:
    """Return the store through which the ranks of the default group can exchange values."""
    return torch.distributed.distributed_c10d._get_default_store()
