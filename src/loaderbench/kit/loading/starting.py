"""Starting the workers of a loader, anew or at the places that a state names."""

import math
import multiprocessing
from typing import Any, NamedTuple

from loaderbench.kit.loading.blocks import BlockPool
from loaderbench.kit.loading.bookkeeper import Bookkeeper
from loaderbench.kit.loading.epoch import Pool, Workers
from loaderbench.kit.loading.fetch import Fetcher, Job, Task
from loaderbench.kit.loading.local import InlinePool, ThreadedPool
from loaderbench.kit.loading.pinning import PinningPool, can_pin
from loaderbench.kit.loading.places import Place
from loaderbench.kit.loading.processes import ProcessPool
from loaderbench.kit.loading.rewinding import rewind
from loaderbench.kit.loading.stacking import Stacker
from loaderbench.kit.loading.worker import REWIND, Identity


class Resumed(NamedTuple):
    places: list[Place]
    number: int
    """Of the pass that the workers will serve first."""


def has_processes(loader: Any) -> bool:
    return bool(loader.num_workers and not loader.use_threads)


def _job(loader: Any) -> Job:
    batched, skips = loader.batch_sampler is not None, loader.skip_errors > 0
    return Job(
        loader.dataset, loader.collate_fn, batched, loader.drop_last, skips, loader.sample_seed
    )


def _rewinding(loader: Any, number: int) -> Task:
    return Task(number, REWIND, [None] * (loader.batch_size or 1))


def rewind_own_dataset(loader: Any, keeper: Bookkeeper, place: Place, pool: Any = None) -> None:
    """The Dataset of the main process, which `pool` goes on to read if it is in mid-stream."""
    fetcher = pool.fetcher if isinstance(pool, InlinePool) else None
    fetcher = fetcher or Fetcher(_job(loader), Stacker(BlockPool(), in_worker=False))
    rewind(keeper, fetcher, place, _rewinding(loader, 0), lasts=True)


def start_here(loader: Any, blocks: BlockPool, keeper: Bookkeeper, base_seed: int) -> Workers:
    if not loader.num_workers:
        return Workers(InlinePool(_job(loader), blocks, keeper), base_seed)
    return _pinning(loader, ThreadedPool(_job(loader), blocks, loader.num_workers), base_seed)


def start_processes(loader: Any, base_seed: int, resumed: Resumed | None = None) -> Workers:
    count, persists = loader.num_workers, loader.persistent_workers
    identities = [
        Identity(number, count, base_seed, loader.worker_init_fn, place, persists)
        for number, place in enumerate(resumed.places if resumed else [Place()] * count)
    ]
    pool = ProcessPool(_job(loader), identities, loader.multiprocessing_context or multiprocessing)
    try:
        if resumed:
            for number in range(count):
                pool.submit(number, _rewinding(loader, resumed.number))
            for _ in range(count):
                result = pool.receive(math.inf)
                if result and result.error is not None:
                    raise result.error
    except BaseException:
        pool.close(at_once=True)
        raise
    return _pinning(loader, pool, base_seed)


def _pinning(loader: Any, pool: Pool, base_seed: int) -> Workers:
    return Workers(PinningPool(pool) if loader.pin_memory and can_pin() else pool, base_seed)
