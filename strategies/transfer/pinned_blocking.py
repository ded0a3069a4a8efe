"""`pin_memory=True`, and a plain `x.to(device)`.

The copy itself is fast, but the host still waits for it and for all work queued before it.
"""

from collections.abc import Iterator

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._source import host_batches

NEEDS_CUDA = True


def loader(data: Data, settings: Settings) -> Loader:
    batches = host_batches(data, settings, pin_memory=True)

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            yield x.to(settings.device), label, index

    return Epochs(epoch)
