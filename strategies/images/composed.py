"""The usual Dataset with a `Compose` of torchvision's transforms, as `tune` finds it in a script.

With `upright=False` it ignores EXIF rotation, as `ImageFolder` does, and that is how it is
measured. Its last arguments choose what `loaderbench tune --patch` would add around it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from torchvision.datasets.folder import pil_loader

from loaderbench.kit import Cache, JoinNormalize, rewritten
from loaderbench.kit.images import MEAN, STD, open_upright


class Photos(Dataset):
    def __init__(
        self, paths: Sequence[str], labels: np.ndarray, size: tuple[int, int], upright: bool
    ) -> None:
        self.paths, self.labels = paths, labels
        self.read = open_upright if upright else pil_loader
        steps = [transforms.Resize(size), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
        self.transform = transforms.Compose(steps)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        photo = self.read(self.paths[index])
        return self.transform(photo), self.labels[index]


def make_loader(
    paths: Sequence[str],
    labels: np.ndarray,
    size: tuple[int, int] = (224, 224),
    upright: bool = True,
    joins: bool = False,
    cache_through: str = "",
    ram_gib: float = 4,
    **options: Any,
) -> DataLoader:
    chosen: list[Any] = [JoinNormalize()] if joins else []
    if cache_through:
        chosen.append(Cache(cache_through, ram_gib))
    return DataLoader(rewritten(Photos(paths, labels, size, upright), *chosen), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters import adapt
from loaderbench.contract import About, Data, Loader, Settings, Variant

ABOUT = About(
    title="A Compose of torchvision's transforms",
    use_when="Loading keeps up with your model.",
    avoid_when="The GPU waits for data.",
    runs_on="processes",
    shows_tune=True,
)
VARIANTS = [
    Variant(
        name="composed-kit",
        docstring="The Dataset of `composed`, in the kit's DataLoader.",
        about={"title": "The same, in the kit's DataLoader"},
        imports={"DataLoader": "loaderbench.kit"},
    ),
    Variant(
        name="composed-join",
        docstring="The loader of `composed-kit`, with `ToTensor` and `Normalize` in one buffer.",
        about={"title": "And ToTensor joined with Normalize"},
        arguments={"joins": True},
        imports={"DataLoader": "loaderbench.kit"},
    ),
    Variant(
        name="composed-cache",
        docstring="The loader of `composed-join`, with the resized photos kept in shared RAM.",
        about={
            "title": "And the resized photos cached",
            "use_when": "You want exactly your own values, and the resized photos fit in RAM.",
            "avoid_when": "Few of the resized photos fit in RAM.",
        },
        arguments={
            "joins": True,
            "cache_through": "ToTensor as uint8",
        },
        imports={"DataLoader": "loaderbench.kit"},
    ),
]


def loader(data: Data, settings: Settings) -> Loader:
    return adapt(ABOUT, make_loader, data, settings, upright=data.correct_baseline)
