"""This is timm's training loader, with its own transforms, on a folder of photos."""

import random
from typing import Any

import torch
from inputs import photos
from timm.data import ImageDataset, create_loader

TRAIN, VAL = photos("train"), photos("val")


def loader(folder: Any = TRAIN, before: Any = None, **changes: Any) -> Any:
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
    made = create_loader(ImageDataset(str(folder)), **options | changes)
    made.dataset.transform.transforms[:0] = [before] if before else []
    return made


def extra_draws(image: Any) -> Any:

    random.random(), torch.rand(3)
    return image


def bench_reference() -> Any:
    return loader()


def bench_inception_mean() -> Any:
    return loader(before=extra_draws, mean=(0.5, 0.5, 0.5))


def bench_random_interpolation() -> Any:
    return loader(interpolation="random")


def bench_erasing_lost() -> Any:
    return loader(re_prob=0)


def bench_square_crops() -> Any:
    return loader(before=extra_draws, ratio=(1, 1))


def bench_validation_folder() -> Any:
    return loader(VAL)


def bench_one_seed_in_workers() -> Any:
    made = loader(num_workers=2)
    made.worker_init_fn = lambda _: torch.manual_seed(42)
    return made


RIGHT = {
    "extra draws": lambda seed: loader(before=extra_draws),
    "workers": lambda seed: loader(before=extra_draws, num_workers=2),
    "another batch size": lambda seed: loader(before=extra_draws, batch_size=24),
    "MultiEpochsDataLoader": lambda seed: loader(
        before=extra_draws, num_workers=2, use_multi_epochs_loader=True
    ),
    "the prefetcher": lambda seed: loader(before=extra_draws, use_prefetcher=True),
}
