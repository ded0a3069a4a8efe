"""The samples are decoded 3×224×224 images in RAM, so only their way to the device is measured."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from loaderbench.workloads.base import (
    Manifest,
    ScriptInputs,
    Variant,
    Workload,
    by_size,
    save_reference,
)

SHAPE = (3, 224, 224)
ITEM_BYTES = 3 * 224 * 224


def generate(
    folder: Path, variant: str, labels: np.ndarray, random: np.random.Generator
) -> Manifest:
    pictures = (random.integers(256, size=SHAPE, dtype=np.uint8) for _ in labels)
    save_reference(folder, pictures, len(labels), np.uint8)
    payload = len(labels) * ITEM_BYTES
    return Manifest(["reference.npy"], SHAPE, payload, ragged=variant == "varying")


_LARGE = Variant("Large batches", by_size(2048, 4096, 16_384), by_size(128, 256, 256), ITEM_BYTES)

SCRIPT = ScriptInputs(
    path_is="a folder of images or npy files, or one npy file of rows, that fits in RAM",
    imports="from loaderbench.kit.in_memory import load_rows",
    code="rows, labels = load_rows(path, key=$key$options)",
    options=("key", "whole", "allow_rounding"),
    sized="rows",
)
WORKLOAD = Workload(
    name="transfer",
    version=1,
    variants={
        "small": Variant("Small batches", by_size(1024, 2048, 8192), by_size(8, 8, 8), ITEM_BYTES),
        "large": _LARGE,
        "varying": replace(_LARGE, title="Batches of varying size"),
    },
    generate=generate,
    script=SCRIPT,
    in_ram=True,
    order=100,
)
