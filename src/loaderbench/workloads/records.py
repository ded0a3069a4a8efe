"""Each sample is a small uint8 array. There is nothing to decode, so the format is all the cost."""

from pathlib import Path

import numpy as np

from loaderbench.workloads import arrays, base

SHAPE = (3, 64, 64)


def generate(
    folder: Path, _: str, labels: np.ndarray, random: np.random.Generator
) -> base.Manifest:
    paths = list(base.numbered(folder, labels, ".npy"))
    for path in paths:
        np.save(folder / path, random.integers(256, size=SHAPE, dtype=np.uint8))
    base.save_reference(folder, (np.load(folder / path) for path in paths), len(paths), np.uint8)
    return base.Manifest(paths, SHAPE, base.file_bytes(folder, paths))


WORKLOAD = base.Workload(
    name="records",
    version=2,
    variants={
        "": base.Variant(
            "Many small records",
            base.by_size(4096, 16_384, 500_000),
            base.by_size(64, 64, 256),
            48_000,
        )
    },
    generate=generate,
    script=arrays.SCRIPT,
    baseline="files",
    keeps_size=True,
    order=60,
)
