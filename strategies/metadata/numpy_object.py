"""A NumPy array of dtype object.

It looks like the cure for a list, but holds the same Python strings and is copied the same way.
"""

import numpy as np

from loaderbench.contract import Data, Loader, Sample, Settings

from ._common import feature, strings


class ObjectArray:
    def __init__(self, data: Data) -> None:
        self.strings = np.array(list(strings(data)), dtype=object)
        self.labels = data.labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Sample:
        return feature(self.strings[index].encode()), self.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(ObjectArray(data))
