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

cv2.setNumThreads(0)
IMAGES = [np.array(Image.open(file)) for file in sorted(photos().glob("*/*.jpg"))]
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


def bench_normalised_twice() -> Any:
    return loader(Scenes(steps(again=A.Normalize(max_pixel_value=1))))


def bench_light_always_changed() -> Any:
    return loader(Scenes(steps(light=A.RandomBrightnessContrast(p=1))))


def bench_cached_as_coarse_jpegs() -> Any:
    quality = [cv2.IMWRITE_JPEG_QUALITY, 50]
    images = [cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], 1) for image in IMAGES]
    return loader(Scenes(steps(), images))


def bench_mask_two_pixels_off() -> Any:
    return loader(Scenes(steps(), masks=[np.roll(mask, 2, axis=1) for mask in MASKS]))


def bench_background_ignored() -> Any:
    return loader(Scenes(steps(), masks=[np.where(mask, mask, np.uint8(255)) for mask in MASKS]))


def bench_last_files_left_out() -> Any:
    return loader(Scenes(steps(), IMAGES[:-6], MASKS[:-6]))


def lit_first(seed: int) -> Any:
    crop, flip, light, normalize = steps().transforms
    return A.Compose([crop, light, flip, normalize], seed=seed)


def mixed(seed: int) -> Any:
    order = np.random.default_rng(seed).permutation(len(IMAGES))
    return Scenes(steps(seed), [IMAGES[n] for n in order], [MASKS[n] for n in order])


RIGHT = {
    "unseeded": lambda seed: loader(Scenes(steps())),
    "batches of 7": lambda seed: loader(Scenes(steps(seed)), 7),
    "lit before the flip": lambda seed: loader(Scenes(lit_first(seed))),
    "listed in a mixed order": lambda seed: loader(mixed(seed)),
    "one persistent worker": lambda seed: loader(
        Scenes(steps(seed)), num_workers=1, persistent_workers=True
    ),
}
