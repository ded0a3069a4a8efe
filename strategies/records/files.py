"""An npy file for each sample, read as it is.

There is nothing to convert. Each sample costs an open, a header parse and a disk block's rounding.
"""

import numpy as np

from loaderbench.contract import Data, Loader, Settings

from ._records import Records


class Files(Records):
    def fetch(self, indices: list[int]) -> np.ndarray:
        return np.stack([np.load(self.data.paths[index]) for index in indices])


def loader(data: Data, settings: Settings) -> Loader:
    return Files(data).batches(settings)
