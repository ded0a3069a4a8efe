"""Predictions collected under `torch.no_grad()`.

Only the predictions themselves are kept.
"""

from collections.abc import Iterator

import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._model import Pictures, Trainer


def loader(data: Data, settings: Settings) -> Loader:
    batches, trainer = settings.dataloader(Pictures(data)), Trainer(settings)
    predictions = []

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            with torch.no_grad():
                predictions.append(trainer.predict(x))
            yield x, label, index

    return Epochs(epoch)
