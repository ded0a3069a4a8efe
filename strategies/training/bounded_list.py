"""A data set that remembers only its last hundred samples.

A `deque` with `maxlen` drops the oldest.
"""

from collections import deque
from collections.abc import Iterator

from loaderbench.contract import Batch, Data, Epochs, Loader, Sample, Settings

from ._model import Pictures, Trainer


class Remembering(Pictures):
    def __init__(self, data: Data) -> None:
        super().__init__(data)
        self.history: deque[Sample] = deque(maxlen=100)

    def __getitem__(self, index: int) -> Sample:
        sample = super().__getitem__(index)
        self.history.append(sample)
        return sample


def loader(data: Data, settings: Settings) -> Loader:
    batches, trainer = settings.dataloader(Remembering(data)), Trainer(settings)

    def epoch() -> Iterator[Batch]:
        for x, label, index in batches:
            trainer.step(x, label)
            yield x, label, index

    return Epochs(epoch)
