"""This workload's two variants are the small JPEGs of `images` and the files of `arrays`."""

from pathlib import Path

import numpy as np

from loaderbench.workloads import arrays, images
from loaderbench.workloads.base import Manifest, ScriptInputs, Variant, Workload, by_size


def generate(
    folder: Path, variant: str, labels: np.ndarray, random: np.random.Generator
) -> Manifest:
    if variant == "images":
        return images.generate(folder, "small", labels, random)
    return arrays.generate(folder, "", labels, random)


SCRIPT = ScriptInputs(
    path_is="a folder of images, or of npy files",
    imports="from loaderbench.kit.samples import find_samples",
    code="samples = find_samples(path, key=$key$options)",
    options=("key", "whole", "allow_rounding"),
    sized="samples",
)
WORKLOAD = Workload(
    name="engines",
    version=images.WORKLOAD.version + arrays.WORKLOAD.version,
    # Longer epochs than those workloads have, as some engines start afresh for each.
    variants={
        "images": Variant(
            "JPEGs, on any engine", by_size(256, 1024, 50_000), by_size(32, 64, 64), 290_000
        ),
        "arrays": Variant(
            "npy files, on any engine", by_size(256, 1024, 8192), by_size(32, 64, 64), 1_650_000
        ),
    },
    generate=generate,
    script=SCRIPT,
    baseline="dataloader",
    order=70,
)
