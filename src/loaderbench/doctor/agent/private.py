"""This module holds all the private names of torch and pandas that the agent uses.

The agent cannot import the kit's own list of them.
"""

import sys
from typing import Any

MODULE_CALL, SUBMODULES = "_call_impl", "_modules"
KEPT_ITERATOR, WORKERS, VIEWED = "_iterator", "_workers", "_base"
ITERATOR = "torch.utils.data.dataloader", "_BaseDataLoaderIter"
NODE_NUMBER, NEXT_INDICES = "_sequence_nr", "_next_index"


def worker_info() -> Any:
    return sys.modules["torch"].utils.data.get_worker_info()


def fetchers(data: Any) -> tuple[type, type]:
    return data._utils.fetch._MapDatasetFetcher, data._utils.fetch._IterableDatasetFetcher


def arrays_of(frame: Any) -> list[Any]:
    """Return the arrays of a DataFrame or Series, without the copies that public methods make."""
    return [getattr(block.values, "_ndarray", block.values) for block in frame._mgr.blocks]
