"""This is an Albumentations pipeline for photos with masks, which are made from their colours."""

import os
from typing import Any

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import cv2
import numpy as np
from inputs import photos
from PIL import Image
from torch.utils.data import DataLoader

from loaderbench import kit

cv2.setNumThreads(0)
IMAGES = [np.array(Image.open(file)) for file in sorted(photos("train").glob("*/*.jpg"))]
MASKS = [(cv2.blur(image[..., 0], (5, 5)) // 64 * 3).astype(np.uint8) for image in IMAGES]


def steps(seed: int | None = None, **changes: Any) -> Any:
    usual = {
        "crop": A.RandomResizedCrop((48, 48), scale=(0.3, 1)),
        "flip": A.HorizontalFlip(),
        "light": A.RandomBrightnessContrast(),
        "normalize": A.Normalize(),
    }
    return A.Compose(list((usual | changes).values()), seed=seed)


class Scenes:
    def __init__(self, transform: Any, images: Any = IMAGES, masks: Any = MASKS) -> None:
        self.transform, self.images, self.masks = transform, images, masks

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Any:
        return self.transform(image=self.images[index], mask=self.masks[index])


def loader(scenes: Any, size: int = 32, kind: Any = DataLoader, **options: Any) -> Any:
    return kind(scenes, size, **{"shuffle": True} | options)


def bench_reference() -> Any:
    return loader(Scenes(steps()))


def bench_read_by_opencv() -> Any:
    files = sorted(photos("train").glob("*/*.jpg"))
    return loader(Scenes(steps(), [cv2.imread(str(file)) for file in files]))


def bench_mask_interpolated() -> Any:
    crop = A.RandomResizedCrop((48, 48), scale=(0.3, 1), mask_interpolation=cv2.INTER_LINEAR)
    return loader(Scenes(steps(crop=crop)))


def bench_mask_transformed_apart() -> Any:
    usual = steps()

    def twice(**sample: Any) -> Any:
        return {"image": usual(**sample)["image"], "mask": usual(**sample)["mask"]}

    return loader(Scenes(twice))


def bench_flipped_upside_down() -> Any:
    return loader(Scenes(steps(flip=A.VerticalFlip())))


def bench_area_resize() -> Any:
    crop = A.RandomResizedCrop((48, 48), scale=(0.3, 1), interpolation=cv2.INTER_AREA)
    return loader(Scenes(steps(crop=crop)))


def bench_masks_one_file_late() -> Any:
    late = [
        cv2.resize(m, i.shape[1::-1], interpolation=0)
        for i, m in zip(IMAGES, MASKS[1:] + MASKS[:1], strict=True)
    ]
    return loader(Scenes(steps(), masks=late))


def flipped_first(seed: int) -> Any:
    crop, flip, *rest = steps().transforms
    return A.Compose([flip, crop, *rest], seed=seed)


RIGHT = {
    "another seed": lambda seed: loader(Scenes(steps(seed))),
    "another batch size": lambda seed: loader(Scenes(steps(seed)), 20),
    "flipped before the crop": lambda seed: loader(Scenes(flipped_first(seed))),
    "listed in reverse": lambda seed: loader(Scenes(steps(seed), IMAGES[::-1], MASKS[::-1])),
    "the kit": lambda seed: loader(Scenes(steps(seed)), kind=kit.DataLoader),
}
