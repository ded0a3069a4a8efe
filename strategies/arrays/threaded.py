"""The kit's threads, which read each file into a reused buffer and convert it into the batch.

No sample is allocated, stacked or sent between processes, and the files stay as they are.
"""

import numpy as np
import torch

from loaderbench.contract import Data, Loader, Settings
from loaderbench.kit import borrow_npy, centre_crop

from .._threads import on_threads


class NpyFiles:
    def __init__(self, data: Data) -> None:
        data.refuse("npz files", "big-endian arrays", "long doubles")
        self.data = data
        self.example = np.empty(data.shape, np.float32), 0, 0

    def __len__(self) -> int:
        return len(self.data.paths)

    def read(self, index: int) -> torch.Tensor:
        return torch.from_numpy(centre_crop(borrow_npy(self.data.paths[index]), self.data.shape))

    def convert(self, stored: torch.Tensor, out: torch.Tensor) -> None:
        out.copy_(stored)

    def read_into(self, index: int, out: list[np.ndarray]) -> None:
        self.convert(self.read(index), torch.from_numpy(out[0]))
        out[1][...], out[2][...] = self.data.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return on_threads(NpyFiles(data), settings)
