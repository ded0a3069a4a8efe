"""Small decoded images, for strategies that train a real model on each batch as it passes."""

from pathlib import Path

import numpy as np

from loaderbench.workloads.base import Manifest, Variant, Workload, by_size, save_reference

SHAPE = (3, 64, 64)
ITEM_BYTES = 3 * 64 * 64
VARIANTS = ("predictions", "losses", "profiler", "cycle", "dataset")
"""The data is the same. Each is a table of its own, as each pair of loops does its own work."""


def generate(folder: Path, _: str, labels: np.ndarray, random: np.random.Generator) -> Manifest:
    pictures = (random.integers(256, size=SHAPE, dtype=np.uint8) for _ in labels)
    save_reference(folder, pictures, len(labels), np.uint8)
    return Manifest(["reference.npy"], SHAPE, len(labels) * ITEM_BYTES)


WORKLOAD = Workload(
    name="training",
    version=1,
    variants=dict.fromkeys(
        VARIANTS, Variant(by_size(2048, 2048, 16_384), by_size(32, 32, 32), ITEM_BYTES)
    ),
    generate=generate,
)
