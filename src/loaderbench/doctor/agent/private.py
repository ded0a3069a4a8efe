"""All that the agent takes of torch's and pandas' private names. It cannot import the kit's."""

import sys
from typing import Any

MODULE_CALL, SUBMODULES = "_call_impl", "_modules"
KEPT_ITERATOR, WORKERS, VIEWED = "_iterator", "_workers", "_base"
ITERATOR = "torch.utils.data.dataloader", "_BaseDataLoaderIter"
NODE_NUMBER, NEXT_INDICES = "_sequence_nr", "_next_index"


def worker_info() -> Any:
    """Without the hook on the public function."""
    return sys.modules["torch"].utils.data._utils.worker.get_worker_info()


def fetchers(data: Any) -> tuple[type, type]:
    return data._utils.fetch._MapDatasetFetcher, data._utils.fetch._IterableDatasetFetcher


def arrays_of(frame: Any) -> list[Any]:
    """What a DataFrame or a Series holds, without the copies that its public methods make."""
    return [getattr(block.values, "_ndarray", block.values) for block in frame._mgr.blocks]
