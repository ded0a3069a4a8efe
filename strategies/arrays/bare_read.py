"""Each file read into a buffer on all cores, and nothing else.

It is the ceiling for any strategy that reads these files. A converted copy can pass it.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from loaderbench.kit import Epochs, borrow_file


def make_loader(
    paths: Sequence[str], labels: np.ndarray, batch_sampler: Iterable[list[int]], workers: int
) -> Epochs:
    pool = ThreadPoolExecutor(workers or 1)

    def read(indices: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        for index in indices:
            borrow_file(paths[index])
        return torch.empty(0), torch.from_numpy(labels[indices])

    return Epochs(lambda: pool.map(read, batch_sampler))


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters import adapt
from loaderbench.contract import About, Data, Loader, Settings, Variant

ABOUT = About(
    title="Only reading the files",
    use_when="You want to know how fast any loader of these files could be.",
    avoid_when="You want to train: it delivers no values.",
    runs_on="threads",
    bare=True,
)
VARIANTS = [
    Variant(name="bare-read", workload="multimodal"),
    Variant(name="bare-read", workload="text"),
]


def loader(data: Data, settings: Settings) -> Loader:
    return adapt(ABOUT, make_loader, data, settings)
