"""This module splits a peak of RAM into parts that grow with items, batches and workers."""

import math

from loaderbench.advise.predict import batches_in_flight
from loaderbench.advise.types import Memory
from loaderbench.common.units import MIB
from loaderbench.report.summary import Row
from loaderbench.report.whole_data import PATH_BYTES, SAMPLER_BYTES

OBJECT_BYTES = 250
"""A copy of an item is taken to cost at most this much beside its own bytes."""
WORKER_BYTES = 12 * MIB
MOST_DECODED = 12
"""Where no run shows it, a sample in flight is at most this many times the size of its file."""


def footprint(row: Row) -> float:
    """Return the bytes that one process took before the strategy did anything."""
    sweeps = (s for trial in row.trials for s in trial.timeline if s.phase == "import")
    ranks = row.case.settings.ranks
    return max((sweep.total for sweep in sweeps), default=0) / (ranks + 1 if ranks > 1 else 1)


def _prepared(row: Row) -> float:
    """Return the bytes in use once the loader is built, before any worker starts."""
    sweeps = (s for trial in row.trials for s in trial.timeline if s.phase in ("import", "prepare"))
    return min(row.peak, max((sweep.total for sweep in sweeps), default=0))


def _of_files(row: Row, on_threads: bool, holds_data: bool, delivered: float) -> Memory:
    settings, payload = row.case.settings, row.verdict.payload_bytes or 0
    processes = 0 if on_threads else settings.workers
    copies = max(payload, _prepared(row) - footprint(row)) / payload if holds_data else 0
    paths = settings.items * PATH_BYTES * (1 + processes)
    base = footprint(row) if holds_data else _prepared(row)
    per_worker = 0 if on_threads else WORKER_BYTES
    if processes and settings.start_method != "fork" and not settings.preload:
        per_worker = int(footprint(row))
    rest = row.peak - base - copies * payload - paths - processes * per_worker
    batches = batches_in_flight(on_threads, settings.workers, settings.prefetch)
    queued, each = batches * settings.batch_size, payload / settings.items
    per_sample = min(delivered or MOST_DECODED * each, max(each, rest / queued))
    unexplained = rest - queued * per_sample
    above_median = max(row.peaks) - row.peak
    return Memory(
        fixed=base + min(0, unexplained),
        per_worker=per_worker,
        per_queued_sample=per_sample,
        slack=max(0, unexplained) / max(1, processes),
        worst_slack=(max(0, unexplained) + above_median) / max(1, processes),
        copies=copies,
        worker_copies=0,
        node_copies=0,
        per_item=PATH_BYTES,
        worker_per_item=PATH_BYTES,
    )


def _in_ram(row: Row, once_per_node: bool) -> Memory:
    """Split the peak of a case that holds its data in RAM.

    What is left after the interpreters is whole copies of the data, and their objects.
    """
    settings, payload = row.case.settings, row.verdict.payload_bytes or 0
    ranks, workers, each = settings.ranks, settings.workers, payload / settings.items
    is_fresh = settings.start_method != "fork"
    per_worker = footprint(row) if is_fresh and not settings.preload else WORKER_BYTES
    server = footprint(row) if workers and settings.preload else 0
    shared = (footprint(row) if ranks > 1 else 0) + (payload if once_per_node else 0)
    queued = settings.batch_size * batches_in_flight(False, workers, settings.prefetch)
    rest = (row.peak - shared) / ranks - footprint(row) - server - workers * per_worker
    rest -= queued * each / 2
    copies = 0 if once_per_node else max(1, math.floor(rest / payload + 0.15))
    beside = (rest - copies * payload) / settings.items
    beside = max(SAMPLER_BYTES, min(beside, SAMPLER_BYTES + copies * OBJECT_BYTES))
    worker_copies = 1 if 0 < workers < copies else 0
    # The parent briefly holds a pickle too, which a small run is too quick to show.
    pickle = 1 if is_fresh and worker_copies and copies < workers + 2 else 0
    worker_per_item = worker_copies * (beside - SAMPLER_BYTES) / max(1, copies)
    return Memory(
        fixed=footprint(row)
        + server
        + rest
        - (copies + pickle) * payload
        - beside * settings.items,
        per_worker=per_worker,
        per_queued_sample=each / 2,
        slack=0,
        worst_slack=0,
        copies=copies + pickle - workers * worker_copies,
        worker_copies=worker_copies,
        node_copies=1 if once_per_node else 0,
        per_item=beside - workers * worker_per_item,
        worker_per_item=worker_per_item,
    )


def delivered_bytes(row: Row) -> float:
    """Estimate one sample's bytes from the shared memory of the workers' full queues.

    The result is 0 for a case without workers.
    """
    settings = row.case.settings
    queued = (settings.workers * settings.prefetch + 1) * settings.batch_size
    return float(row.figure("shared_bytes") or 0) / queued if settings.workers else 0


def taken_apart(
    row: Row, flags: frozenset[str], delivered: float, *, on_threads: bool, in_ram: bool
) -> Memory:
    """Split a row's peak RAM into parts that add up to it at the row's own settings."""
    if in_ram:
        return _in_ram(row, "ONCE_PER_NODE" in flags)
    return _of_files(row, on_threads, "HOLDS_DATA" in flags, delivered)
