"""`np.load` for each sample, converted to float32 by torch.

This is what people usually write. Torch converts float16 with vector instructions, unlike NumPy.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from loaderbench.kit import read_crop
from loaderbench.kit.tensors import to_tensor


class ArrayFiles(Dataset):
    def __init__(
        self,
        paths: Sequence[str],
        labels: np.ndarray,
        shape: tuple[int, ...],
        key: str | None = None,
    ) -> None:
        self.paths, self.labels, self.shape, self.key = paths, labels, shape, key

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        crop = read_crop(self.paths[index], self.shape, self.key)
        return to_tensor(crop).float(), self.labels[index]


def make_loader(
    paths: Sequence[str],
    labels: np.ndarray,
    shape: tuple[int, ...],
    key: str | None = None,
    **options: Any,
) -> DataLoader:
    return DataLoader(ArrayFiles(paths, labels, shape, key), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters import adapt
from loaderbench.contract import About, Data, Loader, Settings, Variant

ABOUT = About(
    title="np.load, converted by torch",
    use_when="You want an ordinary Dataset, and the files stay as they are.",
    avoid_when=(
        "Samples are large and cheap, so that sending them between processes is most of the cost."
    ),
    runs_on="processes",
)
VARIANTS = [
    Variant(
        name="kit-loader",
        docstring=(
            "The Dataset of `np-load-torch`, unedited, in the kit's DataLoader.\n\n"
            "Its workers write each batch into shared memory that they use again."
        ),
        about={
            "title": "np.load and torch, in the kit's DataLoader",
            "use_when": "You want to keep your Dataset as it is, and change one import.",
            "avoid_when": "You can rewrite the Dataset, as the fastest strategies do.",
        },
        imports={"DataLoader": "loaderbench.kit"},
    ),
]


def loader(data: Data, settings: Settings) -> Loader:
    return adapt(ABOUT, make_loader, data, settings)
