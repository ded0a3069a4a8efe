"""`torch.profiler` around the whole run.

It keeps an event for every operator until it is stopped.
"""

from collections.abc import Iterator

import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._model import Pictures, Trainer


def loader(data: Data, settings: Settings) -> Loader:
    batches, trainer = settings.dataloader(Pictures(data)), Trainer(settings)
    profiler = torch.profiler.profile(record_shapes=True, profile_memory=True)
    profiler.start()

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            trainer.step(x, label)
            profiler.step()
            yield x, label, index

    return Epochs(epoch)
