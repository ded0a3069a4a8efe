"""This workload randomly crops, resizes, flips and normalises `images` anew in each epoch."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from loaderbench.kit.draws import is_flipped, training_crop
from loaderbench.kit.images import open_upright
from loaderbench.workloads import base, cache, images
from loaderbench.workloads.base import Manifest, Variant, Workload, by_size


def _with_reference(folder: Path, photos: Manifest) -> Manifest:
    def augmented(index: int, seed: int) -> np.ndarray:
        photo = open_upright(str(folder / photos.paths[index]))
        box = training_crop(seed, photo.height, photo.width)
        return images.cropped(photo, box, is_flipped(seed))

    base.save_drawn_reference(folder, augmented, len(photos.paths), np.uint8)
    return replace(photos, draw_period=base.DRAW_PERIOD)


def generate(folder: Path, _: str, labels: np.ndarray, random: np.random.Generator) -> Manifest:
    return _with_reference(folder, images.write_photos(folder, "small", labels, random))


def derive(photos: Path) -> Path:
    """Prepare this workload's folder from the one that `images` has made of a user's files."""

    def build(folder: Path) -> Manifest:
        shutil.copy(photos / "labels.npy", folder)
        return _with_reference(folder, Manifest.load(photos))

    name = f"{WORKLOAD.name}-v{WORKLOAD.version}-own-{photos.name.rpartition('-')[2]}"
    disk_bytes = base.DRAW_PERIOD * (photos / "reference.npy").stat().st_size
    return cache.build_once(cache.folder_for(name), disk_bytes, build)


WORKLOAD = Workload(
    name="train-images",
    version=images.WORKLOAD.version,
    variants={
        "": Variant(
            "JPEGs with a random crop", by_size(256, 1024, 50_000), by_size(32, 64, 64), 560_000
        )
    },
    generate=generate,
    script=replace(images.SCRIPT, seeded=True),
    baseline="pillow",
    order=38,
    derived_from=("images", derive),
)
