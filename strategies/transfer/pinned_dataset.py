"""The whole data set pinned once, and each sample copied straight to its place on the device.

The host copies nothing. It pays when samples are large and all of them fit in locked RAM.
"""

from collections.abc import Iterator

import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._source import InMemory, Shuffled

NEEDS_CUDA = True


def loader(data: Data, settings: Settings) -> Loader:
    source, sampler = InMemory(data), Shuffled(data, settings)
    samples, labels = source.images.pin_memory().unbind(), source.labels

    def epoch() -> Iterator[Batch]:
        for indices in sampler:
            x = torch.empty((len(indices), *data.shape), device=settings.device)
            for place, at in zip(x.unbind(), indices, strict=True):
                place.copy_(samples[at], non_blocking=True)
            index = torch.tensor(indices)
            yield x, labels[index], index

    return Epochs(epoch)
