"""A plain thread pool: a task and a new tensor for each sample, stacked by the main thread.

A cautionary case. Each thread's torch calls start a team of threads, and the stacking is serial.
"""

import collections
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch

from loaderbench.kit import Epochs
from loaderbench.kit.samples import Samples


def make_loader(
    samples: Samples, batch_sampler: Iterable[list[int]], workers: int, prefetch: int
) -> Epochs:
    pool = ThreadPoolExecutor(workers or 1)

    def sample(index: int) -> tuple[torch.Tensor, int]:
        x = torch.empty(samples.shape)
        samples.convert(samples.read(index), x)
        return x, samples.labels[index]

    def stacked(futures: list[Future[Any]]) -> tuple[torch.Tensor, torch.Tensor]:
        xs, labels = zip(*(future.result() for future in futures), strict=True)
        return torch.stack(xs, out=samples.floats(len(xs))), torch.tensor(labels)

    def epoch() -> Iterator[Any]:
        pending: collections.deque[list[Future[Any]]] = collections.deque()
        for indices in batch_sampler:
            pending.append([pool.submit(sample, index) for index in indices])
            if len(pending) > prefetch:
                yield stacked(pending.popleft())
        while pending:
            yield stacked(pending.popleft())

    return Epochs(epoch)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.engines import adapt_engine
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="A plain thread pool",
    use_when="There are few cores, and you want no further library.",
    avoid_when="There are many cores, where it stops scaling.",
    runs_on="threads",
    cautionary=True,
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_engine(ABOUT, make_loader, data, settings)
