"""`total += loss`, with the tensor.

`backward` frees the activations, but the nodes of every step's graph stay linked to the sum.
"""

from collections.abc import Iterator

import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._model import Pictures, Trainer


def loader(data: Data, settings: Settings) -> Loader:
    batches, trainer = settings.dataloader(Pictures(data)), Trainer(settings)
    total = torch.zeros((), device=settings.device)

    def epoch() -> Iterator[Batch]:
        nonlocal total
        for x, label, index in batches:
            total += trainer.step(x, label)
            yield x, label, index

    return Epochs(epoch)
