"""A second data set repeated by iterating its loader again.

No batch is kept, and each pass is shuffled anew.
"""

import itertools
from collections.abc import Iterator

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._model import Pictures, Trainer


def loader(data: Data, settings: Settings) -> Loader:
    batches, trainer = settings.dataloader(Pictures(data)), Trainer(settings)
    second = itertools.chain.from_iterable(itertools.repeat(settings.dataloader(Pictures(data))))

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            trainer.step(x, label)
            trainer.step(*next(second)[:2])
            yield x, label, index

    return Epochs(epoch)
