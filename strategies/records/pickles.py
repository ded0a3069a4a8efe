"""A pickle for each sample.

It skips npy's header parse, but is still a file for each sample. Load only pickles that you wrote.
"""

import pickle

import numpy as np

from loaderbench.contract import Data, Loader, Settings

from ._records import Records, samples


class Pickles(Records):
    def read(self, index: int) -> np.ndarray:
        with open(f"{self.data.scratch}/{index}.pkl", "rb") as file:
            return pickle.load(file)

    def fetch(self, indices: list[int]) -> np.ndarray:
        return np.stack([self.read(index) for index in indices])


def loader(data: Data, settings: Settings) -> Loader:
    for index, sample in enumerate(samples(data)):
        (data.scratch / f"{index}.pkl").write_bytes(pickle.dumps(sample, pickle.HIGHEST_PROTOCOL))
    return Pickles(data).batches(settings)
