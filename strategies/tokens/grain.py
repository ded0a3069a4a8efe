"""Grain over the flat file, with its own shuffle, and a whole batch gathered in each call.

It advises no threads for data that is in RAM. See `ReadOptions` in its docs, at
https://github.com/google/grain.
"""

import itertools
from collections.abc import Iterator

import grain
import torch

from loaderbench.kit import Epochs
from loaderbench.kit.ranks import shuffle_seed
from loaderbench.kit.tokens import TokenRows


def make_loader(
    rows: TokenRows,
    batch_size: int,
    workers: int,
    prefetch: int,
    rank: int = 0,
    world_size: int = 1,
) -> Epochs:
    seeds = itertools.count(shuffle_seed(world_size))
    options = grain.ReadOptions(workers, prefetch_buffer_size=workers + prefetch if workers else 0)

    def gather(numbers: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.from_numpy(rows.batch(numbers)), torch.tensor(numbers)

    def epoch() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        order = grain.MapDataset.range(len(rows)).shuffle(next(seeds))[rank::world_size]
        return iter(order.batch(batch_size, batch_fn=list).map(gather).to_iter_dataset(options))

    return Epochs(epoch)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.tokens import adapt_tokens
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Grain",
    use_when="The order must be reproducible, or you mix and pack several corpora.",
    avoid_when="You have one corpus, and want no further library.",
    runs_on="threads",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_tokens(ABOUT, make_loader, data, settings)
