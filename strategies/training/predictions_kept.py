"""Predictions collected without `no_grad`.

Each keeps its whole autograd graph, and with it the batch and every activation.
"""

from collections.abc import Iterator

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._model import Pictures, Trainer


def loader(data: Data, settings: Settings) -> Loader:
    batches, trainer = settings.dataloader(Pictures(data)), Trainer(settings)
    predictions = []

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            predictions.append(trainer.predict(x))
            yield x, label, index

    return Epochs(epoch)
