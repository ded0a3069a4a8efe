"""Pinned batches copied one ahead, on a stream of their own.

The next copy overlaps the model's work, so it pays only beside a training step.
"""

from collections.abc import Iterator

import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._source import host_batches

NEEDS_CUDA = True


def loader(data: Data, settings: Settings) -> Loader:
    batches = host_batches(data, settings, pin_memory=True)
    side = torch.cuda.Stream()

    def epoch() -> Iterator[Batch]:
        ready: Batch | None = None
        for x, label, index in batches:
            with torch.cuda.stream(side):
                x = x.to(settings.device, non_blocking=True)
            if ready:
                yield ready
            torch.cuda.current_stream().wait_stream(side)
            x.record_stream(torch.cuda.current_stream())  # or the side stream may reuse it too soon
            ready = x, label, index
        if ready:
            yield ready

    return Epochs(epoch)
