"""A plain thread pool: a task and a new tensor for each sample, stacked by the main thread.

A cautionary case. Each thread's torch calls start a team of threads, and the stacking is serial.
"""

import collections
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Sample, Settings

from ._work import files_of, shuffled_batches

CAUTIONARY = True


def loader(data: Data, settings: Settings) -> Loader:
    files, pool = files_of(data), ThreadPoolExecutor(settings.workers or 1)

    def sample(index: int) -> Sample:
        x = torch.empty(data.shape)
        files.convert(files.read(index), x)
        return x, data.labels[index], index

    def epoch() -> Iterator[Batch]:
        pending: collections.deque[list[Future[Sample]]] = collections.deque()
        flush: list[list[int]] = [[]] * settings.prefetch
        for indices in [*shuffled_batches(data, settings), *flush]:
            pending.append([pool.submit(sample, index) for index in indices])
            if len(pending) > settings.prefetch:
                yield torch.utils.data.default_collate([f.result() for f in pending.popleft()])

    return Epochs(epoch)
