"""Making loaders, which can be iterated once in each epoch, of functions."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Epochs:
    """A loader that calls the generator function `epoch` once for each epoch.

    >>> loader = Epochs(lambda: (n * n for n in range(3)))
    """

    epoch: Callable[[], Iterator[Any]]

    def __iter__(self) -> Iterator[Any]:
        return self.epoch()


@dataclass(frozen=True)
class MappedBatches:
    """The batches of `loader`, each passed through `function(*batch)` in the main process.

    >>> list(MappedBatches([(2, 3)], pow))
    [8]
    """

    loader: Any
    function: Callable[..., Any]

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        return itertools.starmap(self.function, self.loader)
