"""`torch.profiler` on a bounded schedule.

It records five steps, and then nothing.
"""

from collections.abc import Iterator

import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._model import Pictures, Trainer


def loader(data: Data, settings: Settings) -> Loader:
    batches, trainer = settings.dataloader(Pictures(data)), Trainer(settings)
    schedule = torch.profiler.schedule(wait=1, warmup=1, active=5, repeat=1)
    profiler = torch.profiler.profile(schedule=schedule, record_shapes=True, profile_memory=True)
    profiler.start()

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            trainer.step(x, label)
            profiler.step()
            yield x, label, index

    return Epochs(epoch)
