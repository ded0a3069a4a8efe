"""These helpers turn arrays into tensors, and finish a batch in the main process."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from loaderbench.kit.images import MEAN, STD
from loaderbench.kit.loading.batches import MappedBatches
from loaderbench.kit.loading.blocks import BlockPool


def is_torch_compatible(array: np.ndarray) -> bool:
    """Return whether `torch.from_numpy` takes this `array`.

    >>> is_torch_compatible(np.ones(2, ">f4"))
    False
    """
    try:
        torch.from_numpy(array)
    except (TypeError, ValueError):
        return False
    return True


def to_tensor(array: np.ndarray) -> torch.Tensor:
    """Return `torch.from_numpy(array)`, or a float32 copy if torch lacks its dtype or byte order.

    >>> x = to_tensor(np.ones(2, ">f4"))
    """
    try:
        return torch.from_numpy(array)
    except (TypeError, ValueError):
        return torch.from_numpy(np.array(array.real, np.float32))


def to_batch(x: np.ndarray, labels: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the arrays `x` and `labels` as tensors.

    >>> x, label = to_batch(np.ones((2, 3)), np.arange(2))
    """
    return to_tensor(x), torch.from_numpy(labels)


def as_floats(loader: Any) -> MappedBatches:
    """Wrap `loader`, so that `x` travels in a narrow dtype and becomes float32 on arrival.

    >>> [(x, label)] = as_floats([(torch.ones(2, dtype=torch.uint8), 0)])
    """
    return MappedBatches(loader, lambda x, label: (x.float(), label))


def normalised(
    loader: Any, device: str = "cpu", mean: Sequence[float] = MEAN, std: Sequence[float] = STD
) -> MappedBatches:
    """Wrap a uint8 `(x, label)` `loader` in `ToTensor` and `Normalize(mean, std)`, on `device`.

    >>> [(x, label)] = normalised([(torch.ones(2, 3, 8, 8, dtype=torch.uint8), 0)])
    """
    spread = torch.tensor(std, device=device).view(3, 1, 1)
    scale, shift = 1 / (255 * spread), torch.tensor(mean, device=device).view(3, 1, 1) / spread

    def normalise(x: torch.Tensor, label: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return x.to(device, non_blocking=True).float().mul_(scale).sub_(shift), label

    return MappedBatches(loader, normalise)


class Buffers:
    """This pool reuses a batch's memory once nothing refers to it. Threads may share it.

    >>> Buffers().floats((2, 3)).shape
    torch.Size([2, 3])
    """

    def __init__(self) -> None:
        self._blocks = BlockPool()

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffers, ()

    def floats(self, shape: Sequence[int]) -> torch.Tensor:
        """Return a float32 tensor of this `shape`, which may still hold an earlier batch."""
        self._blocks.next_batch()
        return self._blocks.empty(tuple(shape), torch.float32, 4)
