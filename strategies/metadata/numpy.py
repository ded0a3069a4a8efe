"""A NumPy array of fixed-width bytes.

Forked workers share it. Spawn and forkserver pickle a whole copy into each worker.
"""

import numpy as np

from loaderbench.contract import Data, Loader, Sample, Settings

from ._common import LENGTH, feature, strings


class BytesArray:
    def __init__(self, data: Data) -> None:
        self.strings = np.fromiter(strings(data), f"S{LENGTH}", len(data.labels))
        self.labels = data.labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Sample:
        return feature(self.strings[index]), self.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(BytesArray(data))
