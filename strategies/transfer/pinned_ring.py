"""Batches gathered straight into a reused ring of pinned buffers.

It saves the pinning copy. An event guards each buffer until its copy to the device has ended.
"""

from collections.abc import Iterator

import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._source import InMemory, Shuffled

NEEDS_CUDA = True


def loader(data: Data, settings: Settings) -> Loader:
    source, sampler = InMemory(data), Shuffled(data, settings)
    shape = (settings.batch_size, *data.shape)
    ring = [
        (torch.empty(shape, pin_memory=True), torch.cuda.Event())
        for _ in range(settings.prefetch + 1)
    ]

    def epoch() -> Iterator[Batch]:
        for turn, indices in enumerate(sampler):
            buffer, copied = ring[turn % len(ring)]
            copied.synchronize()
            index = torch.tensor(indices)
            staged = torch.index_select(source.images, 0, index, out=buffer[: len(index)])
            x = staged.to(settings.device, non_blocking=True)
            copied.record()
            yield x, source.labels[index], index

    return Epochs(epoch)
