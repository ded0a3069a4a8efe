"""These are the transforms of MONAI's segmentation tutorials, on its own test volumes."""

from typing import Any

import numpy as np
from monai import transforms
from monai.data import CacheDataset, DataLoader, Dataset, create_test_image_3d

BOTH = ["image", "label"]


def volume(number: int) -> dict[str, Any]:
    rng = np.random.RandomState(number)
    image, label = create_test_image_3d(
        32, 32, 32, 5, 7, 2, noise_max=0.5, num_seg_classes=2, channel_dim=0, random_state=rng
    )
    return {"image": (400 * image - 100).astype(np.float32), "label": label.astype(np.uint8)}


VOLUMES = [volume(number) for number in range(24)]


def steps(**changes: Any) -> Any:
    usual = {
        "window": transforms.ScaleIntensityRanged("image", -57, 264, 0.0, 1.0, clip=True),
        "crop": transforms.RandCropByPosNegLabeld(BOTH, "label", (16, 16, 16), pos=1, neg=1),
        "flip": transforms.RandFlipd(BOTH, 0.5, spatial_axis=0),
        "turn": transforms.RandRotate90d(BOTH, 0.2),
        "shift": transforms.RandShiftIntensityd("image", 0.1, prob=0.5),
    }
    return transforms.Compose(list((usual | changes).values()))


def loader(data: Any, size: int = 4, **options: Any) -> Any:
    return DataLoader(data, batch_size=size, shuffle=True, **options)


def changed(**changes: Any) -> Any:
    return loader(Dataset(VOLUMES, steps(**changes)))


def bench_reference() -> Any:
    return changed()


def bench_label_not_flipped() -> Any:
    return changed(flip=transforms.RandFlipd("image", 0.5, spatial_axis=0))


def bench_window_not_clipped() -> Any:
    return changed(window=transforms.ScaleIntensityRanged("image", -57, 264, 0.0, 1.0))


def bench_uniform_crops() -> Any:
    return changed(crop=transforms.RandSpatialCropd(BOTH, (16, 16, 16)))


def bench_shift_always() -> Any:
    return changed(shift=transforms.RandShiftIntensityd("image", 0.1, prob=1.0))


def bench_random_steps_cached() -> Any:
    return loader(CacheDataset(VOLUMES, transforms.Lambda(steps()), progress=False))


def bench_classes_merged() -> Any:
    return changed(merge=transforms.Lambdad("label", lambda label: label.clip(0, 1)))


def seeded(seed: int) -> Any:
    return steps().set_random_state(seed)


RIGHT = {
    "another seed": lambda seed: loader(Dataset(VOLUMES, seeded(seed))),
    "CacheDataset": lambda seed: loader(CacheDataset(VOLUMES, seeded(seed), progress=False)),
    "workers": lambda seed: loader(
        Dataset(VOLUMES, steps()), num_workers=2, persistent_workers=True
    ),
    "another batch size": lambda seed: loader(Dataset(VOLUMES, seeded(seed)), 6),
    "listed in reverse": lambda seed: loader(Dataset(VOLUMES[::-1], seeded(seed))),
}
