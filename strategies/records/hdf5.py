"""One contiguous HDF5 data set, read a row at a time with h5py.

It pays when other tools must read the file too. A list of rows as one index is slower.
"""

import h5py
import numpy as np

from loaderbench.contract import Data, Loader, Settings

from ._records import Records, samples


class Hdf5(Records):
    rows: h5py.Dataset = None

    def fetch(self, indices: list[int]) -> np.ndarray:
        if self.rows is None:
            self.rows = h5py.File(self.data.scratch / "all.h5", "r")["x"]
        return np.stack([self.rows[index] for index in indices])


def loader(data: Data, settings: Settings) -> Loader:
    with h5py.File(data.scratch / "all.h5", "w") as file:
        rows = file.create_dataset("x", (len(data.paths), *data.shape), np.uint8)
        for index, sample in enumerate(samples(data)):
            rows[index] = sample
    return Hdf5(data).batches(settings)
