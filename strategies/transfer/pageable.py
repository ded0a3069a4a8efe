"""`x.to(device)` from ordinary memory.

The driver stages the batch through a pinned buffer of its own, and the host waits.
"""

from collections.abc import Iterator

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._source import host_batches

NEEDS_CUDA = True


def loader(data: Data, settings: Settings) -> Loader:
    batches = host_batches(data, settings, pin_memory=False)

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            yield x.to(settings.device), label, index

    return Epochs(epoch)
