"""`total += loss.item()`.

A Python number holds no graph.
"""

from collections.abc import Iterator

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._model import Pictures, Trainer


def loader(data: Data, settings: Settings) -> Loader:
    batches, trainer = settings.dataloader(Pictures(data)), Trainer(settings)
    total = 0.0

    def epoch() -> Iterator[Batch]:
        nonlocal total
        for x, label, index in batches:
            total += trainer.step(x, label).item()
            yield x, label, index

    return Epochs(epoch)
