"""Grain's own shuffle, and its threads making a batch in each call.

It runs on from one epoch into the next. See `ReadOptions` in its docs, at
https://github.com/google/grain.
"""

import itertools

import grain
import torch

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
) -> KeptAlive:
    seeds = itertools.count(shuffle_seed(world_size))
    steps = range(rank, len(samples), world_size * batch_size)

    def start(_: Passes) -> NextEpoch:
        order = grain.MapDataset.range(len(samples)).shuffle(next(seeds))[rank::world_size]
        batches = order.batch(batch_size, batch_fn=list).map(samples.whole_batch).repeat()
        options = grain.ReadOptions(num_threads=workers, prefetch_buffer_size=workers + prefetch)
        stream = iter(batches.to_iter_dataset(options))
        return lambda: itertools.islice(stream, len(steps))

    torch.set_num_threads(1)  # or each thread's torch calls start threads of their own
    return KeptAlive(steps, start)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.engines import adapt_engine
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Grain",
    use_when="The order must be reproducible, or you mix and pack several sources.",
    avoid_when="Your Dataset does much in pure Python, which holds the GIL.",
    runs_on="threads",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_engine(ABOUT, make_loader, data, settings)
