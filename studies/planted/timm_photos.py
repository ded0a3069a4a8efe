"""This is timm's training loader, with its own transforms, on a folder of photos."""

import random
from typing import Any

import torch
from inputs import photos
from timm.data import ImageDataset, create_loader

from loaderbench import kit

TRAIN = photos()


def loader(before: Any = None, **changes: Any) -> Any:
    options = {
        "input_size": (3, 48, 48),
        "batch_size": 32,
        "is_training": True,
        "use_prefetcher": False,
        "interpolation": "bilinear",
        "re_prob": 0.25,
        "re_mode": "pixel",
        "num_workers": 0,
        "device": torch.device("cpu"),
    }
    made = create_loader(ImageDataset(str(TRAIN)), **options | changes)
    made.dataset.transform.transforms[:0] = [before] if before else []
    return made


def extra_draws(image: Any) -> Any:

    random.random(), torch.rand(3)
    return image


def bench_reference() -> Any:
    return loader()


def bench_flips_a_quarter() -> Any:
    return loader(before=extra_draws, hflip=0.25)


def bench_crops_from_35_percent() -> Any:
    return loader(before=extra_draws, scale=(0.35, 1.0))


def bench_erases_with_zeros() -> Any:
    return loader(re_mode="const")


def bench_jitter_halved() -> Any:
    return loader(before=extra_draws, color_jitter=0.2)


def bench_one_class_renumbered() -> Any:
    made = loader(before=extra_draws)
    made.dataset.target_transform = lambda label: min(label, 6)
    return made


def bench_augmentation_off_when_prefetched() -> Any:
    return loader(use_prefetcher=True, no_aug=True)


def reversed_files(made: Any) -> Any:
    made.dataset.reader.samples.reverse()
    return made


def flipped_first(made: Any) -> Any:
    steps = made.dataset.transform.transforms
    steps[:2] = steps[1], steps[0]
    return made


RIGHT = {
    "flipped before the crop": lambda seed: flipped_first(loader()),
    "listed in reverse": lambda seed: reversed_files(loader()),
    "batches of 50": lambda seed: loader(before=extra_draws, batch_size=50),
    "prefetched from one worker": lambda seed: loader(
        before=extra_draws, use_prefetcher=True, num_workers=1
    ),
    "the kit": lambda seed: kit.DataLoader.from_torch(loader(before=extra_draws)),
}
