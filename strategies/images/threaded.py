"""The kit's threads, which decode, resize and normalise each picture into the batch.

No sample is stacked or sent between processes, and the files stay as they are.
"""

import numpy as np
import torch

from loaderbench.contract import Data, Loader, Settings
from loaderbench.kit.decode import normalise, read_image

from .._threads import on_threads


class ImageFiles:
    def __init__(self, data: Data) -> None:
        self.data = data
        self.example = np.empty(data.shape, np.float32), 0, 0

    def __len__(self) -> int:
        return len(self.data.paths)

    def read(self, index: int) -> torch.Tensor:
        return read_image(self.data.paths[index], self.data.shape[1:])

    def convert(self, stored: torch.Tensor, out: torch.Tensor) -> None:
        normalise(stored, out)

    def read_into(self, index: int, out: list[np.ndarray]) -> None:
        self.convert(self.read(index), torch.from_numpy(out[0]))
        out[1][...], out[2][...] = self.data.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return on_threads(ImageFiles(data), settings)
