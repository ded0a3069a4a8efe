"""`pin_memory=True` with `non_blocking=True`, as the PyTorch docs recommend.

The host runs on while the copy is queued behind the model's work.
"""

from collections.abc import Iterator

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._source import host_batches

NEEDS_CUDA = True


def loader(data: Data, settings: Settings) -> Loader:
    batches = host_batches(data, settings, pin_memory=True)

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            yield x.to(settings.device, non_blocking=True), label, index

    return Epochs(epoch)
