"""The least that any loader of these files must do, on threads, with nothing delivered."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings


def bare(data: Data, settings: Settings, work: Callable[[str], object]) -> Loader:
    pool = ThreadPoolExecutor(settings.workers or 1)
    labels, nothing = torch.from_numpy(data.labels), torch.empty(0)

    def run(index: torch.Tensor) -> Batch:
        for number in index.tolist():
            work(data.paths[number])
        return nothing, labels[index], index

    def epoch() -> Iterator[Batch]:
        return pool.map(run, torch.randperm(len(labels)).split(settings.batch_size))

    return Epochs(epoch)
