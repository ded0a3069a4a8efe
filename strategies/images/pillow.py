"""The usual recipe: Pillow, `Resize`, `ToTensor` and `Normalize` for each sample.

With `upright=False` it is what `ImageFolder` does, which ignores EXIF rotation and clips 16-bit
images to white. That is how the suite measures it, unless most files need the correction.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from loaderbench.kit import reading
from loaderbench.kit.images import MEAN, STD, upright_rgb


class Photos(Dataset):
    def __init__(
        self, paths: Sequence[str], labels: np.ndarray, size: tuple[int, int], upright: bool
    ) -> None:
        self.paths, self.labels, self.upright = paths, labels, upright
        self.transform = transforms.Compose(
            [transforms.Resize(size), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
        )

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        with reading(self.paths[index]), Image.open(self.paths[index]) as image:
            rgb = upright_rgb(image) if self.upright else image.convert("RGB")
            return self.transform(rgb), self.labels[index]


def make_loader(
    paths: Sequence[str],
    labels: np.ndarray,
    size: tuple[int, int] = (224, 224),
    upright: bool = True,
    **options: Any,
) -> DataLoader:
    return DataLoader(Photos(paths, labels, size, upright), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters import adapt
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
        docstring=(
            "The Dataset of `pillow`, unedited, in the kit's DataLoader.\n\n"
            "With `upright=False` it is what `ImageFolder` does, which ignores EXIF rotation and\n"
            "clips 16-bit images to white. The suite measures it as it measures `pillow`."
        ),
        about={
            "title": "Pillow and torchvision, in the kit's DataLoader",
            "use_when": "You want to keep your Dataset as it is, and change one import.",
            "avoid_when": "You can rewrite the Dataset, as the fastest strategies do.",
        },
        imports={"DataLoader": "loaderbench.kit"},
    ),
]


def loader(data: Data, settings: Settings) -> Loader:
    return adapt(ABOUT, make_loader, data, settings, upright=data.correct_baseline)
