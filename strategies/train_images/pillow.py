"""The usual recipe: `RandomResizedCrop`, `RandomHorizontalFlip`, `ToTensor` and `Normalize`.

These are the functions that those transforms call, with draws that follow from a seed. With
`upright=False` it ignores EXIF rotation, as `ImageFolder` does, and that is how it is measured.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import functional

from loaderbench.kit import reading
from loaderbench.kit.draws import Key, is_flipped, training_crop
from loaderbench.kit.images import MEAN, STD, upright_rgb


class Photos(Dataset):
    def __init__(
        self, paths: Sequence[str], labels: np.ndarray, size: tuple[int, int], upright: bool
    ) -> None:
        self.paths, self.labels, self.size, self.upright = paths, labels, size, upright

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, key: Key) -> tuple[torch.Tensor, int]:
        index, seed = key
        with reading(self.paths[index]), Image.open(self.paths[index]) as image:
            photo = upright_rgb(image) if self.upright else image.convert("RGB")
            box = training_crop(seed, photo.height, photo.width)
            crop = functional.resized_crop(photo, *box, list(self.size))
        if is_flipped(seed):
            crop = functional.hflip(crop)
        return functional.normalize(functional.to_tensor(crop), MEAN, STD), self.labels[index]


def make_loader(
    paths: Sequence[str],
    labels: np.ndarray,
    size: tuple[int, int] = (224, 224),
    upright: bool = True,
    **options: Any,
) -> DataLoader:
    return DataLoader(Photos(paths, labels, size, upright), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.seeded import adapt_seeded
from loaderbench.contract import About, Data, Loader, Settings, Variant

ABOUT = About(
    title="Pillow and torchvision's transforms",
    use_when="Loading keeps up with your model, or you need Pillow's transforms.",
    avoid_when="The GPU waits for data.",
    runs_on="processes",
)
VARIANTS = [
    Variant(
        name="kit-loader",
        docstring="The Dataset of `pillow`, unedited, in the kit's DataLoader.",
        about={
            "title": "Pillow and torchvision, in the kit's DataLoader",
            "use_when": "You want to keep your Dataset as it is, and change one import.",
            "avoid_when": "You can rewrite the Dataset, as the fastest strategies do.",
        },
        imports={"DataLoader": "loaderbench.kit"},
    ),
]


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_seeded(ABOUT, make_loader, data, settings, upright=data.correct_baseline)
