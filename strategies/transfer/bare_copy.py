"""The ceiling for float32: one non-blocking copy for each batch, from already pinned memory.

Only the order of the batches is shuffled, so nothing is gathered on the host.
"""

from collections.abc import Iterator

import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._source import InMemory

NEEDS_CUDA = True
CEILING = True


def loader(data: Data, settings: Settings) -> Loader:
    source = InMemory(data)
    whole = (source.images.pin_memory(), source.labels, torch.arange(len(source.labels)))
    batches = list(zip(*(tensor.split(settings.batch_size) for tensor in whole), strict=True))

    def epoch() -> Iterator[Batch]:
        for at in torch.randperm(len(batches)).tolist():
            x, label, index = batches[at]
            yield x.to(settings.device, non_blocking=True), label, index

    return Epochs(epoch)
