"""Each patch converted from a mapped npy copy into a buffer that no loader hands on."""

import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from loaderbench.kit import Epochs
from loaderbench.kit.draws import Key
from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Volumes, as_npy


def make_loader(
    volumes: Volumes, cache_dir: str, batch_sampler: Iterable[list[Key]], workers: int
) -> Epochs:
    patches, own = Patches(as_npy(volumes, cache_dir)), threading.local()
    pool = ThreadPoolExecutor(max(1, workers))

    def copy(keys: list[Key]) -> tuple[torch.Tensor, torch.Tensor]:
        if len(getattr(own, "batch", ())) < len(keys):
            own.batch = np.empty((len(keys), *volumes.shape), np.float32)
        labels = np.empty(len(keys), np.int64)
        for row, key in enumerate(keys):
            patches.read_into(key, (own.batch[row], labels[row, ...]))
        return torch.empty(0), torch.from_numpy(labels)

    return Epochs(lambda: pool.map(copy, batch_sampler))


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Only copying the patches",
    use_when="You want to know how fast any loader of these patches could be.",
    avoid_when="You want to train: it delivers no values.",
    runs_on="threads",
    bare=True,
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings)
