"""These classes turn functions into loaders, which can be iterated once in each epoch."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Epochs:
    """This loader calls the generator function `epoch` once for each epoch.

    >>> loader = Epochs(lambda: (n * n for n in range(3)))
    """

    epoch: Callable[[], Iterator[Any]]

    def __iter__(self) -> Iterator[Any]:
        return self.epoch()


@dataclass(frozen=True)
class MappedBatches:
    """This loader passes each batch of `loader` through `function(*batch)` in the main process.

    >>> list(MappedBatches([(2, 3)], pow))
    [8]
    """

    loader: Any
    function: Callable[..., Any]

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        return itertools.starmap(self.function, self.loader)
