"""The kit's `PackedArrays`: one memory-mapped file, and one gather for each batch.

It pays for plain arrays, and packs them again by itself when a source file changes.
"""

import numpy as np

from loaderbench.contract import Data, Loader, Settings
from loaderbench.kit import PackedArrays

from ._records import Records


class Packed(Records):
    def __init__(self, data: Data) -> None:
        super().__init__(data)
        self.arrays = PackedArrays.cached(data.scratch / "all.packed", data.paths, np.load)

    def fetch(self, indices: list[int]) -> np.ndarray:
        return self.arrays.take(indices)


def loader(data: Data, settings: Settings) -> Loader:
    return Packed(data).batches(settings)
