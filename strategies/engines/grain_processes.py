"""Grain with `mp_prefetch`, whose spawned processes each make whole batches.

It runs on from one epoch into the next. See `MultiprocessingOptions` in its docs, at
https://github.com/google/grain.
"""

import itertools

import grain
import numpy as np
import torch
from absl import flags

from loaderbench.kit import MappedBatches
from loaderbench.kit.kept_alive import KeptAlive, NextEpoch, Passes
from loaderbench.kit.ranks import shuffle_seed
from loaderbench.kit.samples import Samples


def make_loader(
    samples: Samples,
    batch_size: int,
    workers: int,
    prefetch: int,
    rank: int = 0,
    world_size: int = 1,
) -> MappedBatches:
    seeds = itertools.count(shuffle_seed(world_size))
    steps = range(rank, len(samples), world_size * batch_size)

    def read(indices: list[int]) -> list[np.ndarray]:  # Grain sends arrays through shared memory
        return [tensor.numpy() for tensor in samples.narrow_batch(indices)]

    def start(_: Passes) -> NextEpoch:
        order = grain.MapDataset.range(len(samples)).shuffle(next(seeds))[rank::world_size]
        batches = order.batch(batch_size, batch_fn=list).map(read).repeat()
        in_a_worker = batches.to_iter_dataset(grain.ReadOptions(0, 0))
        options = grain.MultiprocessingOptions(workers, per_worker_buffer_size=prefetch)
        stream = iter(in_a_worker.mp_prefetch(options, lambda *_: torch.set_num_threads(1)))
        return lambda: (
            list(map(torch.from_numpy, b)) for b in itertools.islice(stream, len(steps))
        )

    flags.FLAGS.mark_as_parsed()  # which absl's own main function would do
    return samples.widened(KeptAlive(steps, start))


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.engines import adapt_engine
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Grain with processes",
    use_when="You want Grain's order and mixing, and your Dataset does much in pure Python.",
    avoid_when="RAM is short: each process imports torch anew.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_engine(ABOUT, make_loader, data, settings)
