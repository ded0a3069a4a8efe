"""This module starts the workers of a loader, anew or at the positions that a state names."""

import math
import multiprocessing
from collections.abc import Sequence
from typing import Any

from loaderbench.kit.loading.blocks import BlockPool
from loaderbench.kit.loading.epoch import Pool, Workers
from loaderbench.kit.loading.fetch import Fetcher, Job, Task
from loaderbench.kit.loading.local import InlineReader, ThreadedPool
from loaderbench.kit.loading.pinning import PinningPool, can_pin
from loaderbench.kit.loading.processes import ProcessPool
from loaderbench.kit.loading.rewinding import rewind
from loaderbench.kit.loading.stacking import Stacker
from loaderbench.kit.loading.state import Position
from loaderbench.kit.loading.tracking import Tracker
from loaderbench.kit.loading.worker import REWIND, Identity


def has_processes(loader: Any) -> bool:
    return bool(loader.num_workers and not loader.use_threads)


def _rewinding(loader: Any, number: int) -> Task:
    return Task(number, REWIND, [None] * (loader.batch_size or 1))


def rewind_own_dataset(
    loader: Any, job: Job, tracker: Tracker, position: Position, inline: InlineReader | None = None
) -> None:
    """Put the main process's Dataset back to `position`, from where `inline` reads on."""
    fetcher = inline.fetcher if inline else Fetcher(job, Stacker(BlockPool(), in_worker=False))
    rewind(tracker, fetcher, position, _rewinding(loader, 0), lasts=True)


def start_here(
    loader: Any, job: Job, blocks: BlockPool, tracker: Tracker, base_seed: int
) -> Workers:
    if not loader.num_workers:
        return Workers(None, base_seed, InlineReader(job, blocks, tracker))
    return _pinning(loader, ThreadedPool(job, blocks, loader.num_workers), base_seed)


def start_processes(
    loader: Any, job: Job, base_seed: int, positions: Sequence[Position] = (), pass_number: int = 0
) -> Workers:
    """Start the worker processes.

    With `positions`, the workers go back to those, and then serve the pass of that number.
    """
    count, persists = loader.num_workers, loader.persistent_workers
    identities = [
        Identity(number, count, base_seed, loader.worker_init_fn, position, persists)
        for number, position in enumerate(positions or [Position()] * count)
    ]
    pool = ProcessPool(job, identities, loader.multiprocessing_context or multiprocessing)
    try:
        if positions:
            for number in range(count):
                pool.submit(number, _rewinding(loader, pass_number))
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
