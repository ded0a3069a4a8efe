"""`x.pin_memory()` inside the training loop, then a non-blocking copy.

The extra host copy is on the loop's own thread, where a DataLoader with workers uses another.
"""

from collections.abc import Iterator

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._source import host_batches

NEEDS_CUDA = True


def loader(data: Data, settings: Settings) -> Loader:
    batches = host_batches(data, settings, pin_memory=False)

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            yield x.pin_memory().to(settings.device, non_blocking=True), label, index

    return Epochs(epoch)
