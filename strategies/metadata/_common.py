"""Reading the strings, and the feature that each sample makes of its own."""

from collections.abc import Iterator

import numpy as np
import torch

from loaderbench.contract import Data

LENGTH = 1024


def strings(data: Data) -> Iterator[str]:
    with open(data.paths[0]) as file:
        for line in file:
            yield line.rstrip("\n")


def feature(text: bytes) -> torch.Tensor:
    return torch.from_numpy(np.frombuffer(text, np.uint8)[::16].astype(np.float32).reshape(8, 4, 2))
