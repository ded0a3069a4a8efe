"""A data set that appends each sample to a list.

It grows for as long as its process lives, which with persistent workers is the whole run.
"""

from collections.abc import Iterator

from loaderbench.contract import Batch, Data, Epochs, Loader, Sample, Settings

from ._model import Pictures, Trainer


class Remembering(Pictures):
    def __init__(self, data: Data) -> None:
        super().__init__(data)
        self.history: list[Sample] = []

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
