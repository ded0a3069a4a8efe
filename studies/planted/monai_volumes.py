"""These are the transforms of MONAI's segmentation tutorials, on its own test volumes."""

import random
from typing import Any

import numpy as np
import torch
from monai import transforms
from monai.data import CacheDataset, DataLoader, Dataset, create_test_image_3d, list_data_collate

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


def bench_flips_another_axis() -> Any:
    return changed(flip=transforms.RandFlipd(BOTH, 0.5, spatial_axis=2))


def bench_only_foreground_crops() -> Any:
    return changed(crop=transforms.RandCropByPosNegLabeld(BOTH, "label", (16, 16, 16), 1, 0))


def bench_label_turned_apart() -> Any:
    turns = [transforms.RandRotate90d(key, 0.2) for key in BOTH]
    return changed(turn=transforms.Compose(turns))


def bench_window_of_another_organ() -> Any:
    return loader(
        Dataset(
            VOLUMES,
            steps(window=transforms.ScaleIntensityRanged("image", -80, 264, 0.0, 1.0, clip=True)),
        ),
        num_workers=1,
    )


def bench_cached_as_bytes() -> Any:
    rounded = [one | {"image": one["image"].astype(np.uint8).astype(np.float32)} for one in VOLUMES]
    return loader(Dataset(rounded, steps()))


def bench_labels_listed_in_another_order() -> Any:
    labels = [VOLUMES[n]["label"] for n in sorted(range(len(VOLUMES)), key=str)]
    return loader(
        Dataset(
            [one | {"label": label} for one, label in zip(VOLUMES, labels, strict=True)], steps()
        )
    )


def reordered(*names: int) -> Any:
    usual = steps().transforms
    return loader(Dataset(VOLUMES, transforms.Compose([usual[n] for n in names])))


RIGHT = {
    "shifted before the flip": lambda seed: reordered(0, 1, 4, 2, 3),
    "cached, in two workers": lambda seed: loader(
        CacheDataset(VOLUMES, steps(), progress=False), num_workers=2, persistent_workers=True
    ),
    "one worker, batches of 3": lambda seed: loader(
        Dataset(VOLUMES, steps()), 3, num_workers=1, persistent_workers=True
    ),
    "torch's loader": lambda seed: torch.utils.data.DataLoader(
        Dataset(VOLUMES, steps().set_random_state(seed)), 8, True, collate_fn=list_data_collate
    ),
    "listed in a mixed order": lambda seed: loader(
        Dataset(random.Random(seed).sample(VOLUMES, len(VOLUMES)), steps())
    ),
}
