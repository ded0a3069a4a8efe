"""A dataset of text files, given a function that parses one."""

from collections.abc import Callable

import numpy as np
import torch

from loaderbench.contract import Data, Dialect, Sample


class TextFiles:
    def __init__(self, data: Data, parse: Callable[[str, Dialect], np.ndarray]) -> None:
        self.data = data
        self.parse = parse

    def __len__(self) -> int:
        return len(self.data.paths)

    def __getitem__(self, index: int) -> Sample:
        rows, columns = self.data.shape
        table = self.parse(self.data.paths[index], self.data.dialects[index])[:rows, :columns]
        return torch.from_numpy(table.astype(np.float32)), self.data.labels[index], index
