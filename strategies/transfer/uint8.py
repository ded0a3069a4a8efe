"""Pinned uint8 batches, converted to float32 on the device.

A quarter of the bytes are gathered, pinned and copied.
"""

from collections.abc import Iterator

import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._source import host_batches

NEEDS_CUDA = True


def loader(data: Data, settings: Settings) -> Loader:
    batches = host_batches(data, settings, torch.uint8, pin_memory=True)

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            yield x.to(settings.device, non_blocking=True).float(), label, index

    return Epochs(epoch)
