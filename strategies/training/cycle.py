"""A second data set repeated with `itertools.cycle`.

It saves every batch of the first pass, and then replays them in the same order.
"""

import itertools
from collections.abc import Iterator

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._model import Pictures, Trainer


def loader(data: Data, settings: Settings) -> Loader:
    batches, trainer = settings.dataloader(Pictures(data)), Trainer(settings)
    second = itertools.cycle(settings.dataloader(Pictures(data)))

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            trainer.step(x, label)
            trainer.step(*next(second)[:2])
            yield x, label, index

    return Epochs(epoch)
