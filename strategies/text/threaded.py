"""The `vectorised` parser on the kit's threads, writing into the batch.

NumPy's arithmetic releases the GIL, so it pays on large files. Small ones only contend for it.
"""

import numpy as np

from loaderbench.contract import Data, Loader, Settings

from .._threads import on_threads
from .fromstring import CANNOT_READ
from .vectorised import parse


class Tables:
    def __init__(self, data: Data) -> None:
        self.data = data
        self.example = np.empty(data.shape, np.float32), 0, 0

    def __len__(self) -> int:
        return len(self.data.paths)

    def read_into(self, index: int, out: list[np.ndarray]) -> None:
        rows, columns = self.data.shape
        out[0][...] = parse(self.data.paths[index], self.data.dialects[index])[:rows, :columns]
        out[1][...], out[2][...] = self.data.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse(*CANNOT_READ)
    return on_threads(Tables(data), settings)
