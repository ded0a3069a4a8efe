"""This module makes up CT scans for `patches`: smooth, noisy organs in a round field of view."""

from pathlib import Path

import numpy as np

from loaderbench.kit.codecs.volume_files import library

DENSITIES = np.array([-90, 40, 120, 600], np.float32)
"""These are the densities of fat, two kinds of soft tissue and bone, in Hounsfield units.

The mask holds their indices.
"""
AIR, NOISE, CELLS = -1024, 15, 12


def phantom(shape: tuple[int, ...], random: np.random.Generator) -> dict[str, np.ndarray]:
    field = random.standard_normal((CELLS,) * 3, np.float32)
    for size in shape:
        distances = abs(np.linspace(0, CELLS - 1, size)[:, None] - np.arange(CELLS))
        field = np.tensordot(field, np.maximum(0, 1 - distances).astype(np.float32), (0, 1))
    mask = np.digitize(field, [0.2, 0.6, 1]).astype(np.uint8)
    image = DENSITIES[mask] + 30 * field + NOISE * random.standard_normal(shape, np.float32)
    rows, columns = (np.linspace(-1, 1, size) for size in shape[1:])
    outside = np.hypot(rows[:, None], columns) > 1
    image[:, outside], mask[:, outside] = AIR, 0
    return {"image": image.astype(np.int16), "mask": mask}


def write(stem: Path, variant: str, arrays: dict[str, np.ndarray]) -> None:
    """Write a scan as NIfTI or HDF5, with the library's usual gzip.

    A NIfTI file has its slices along its last axis.
    """
    if variant == "nifti":
        nibabel = library("nibabel")
        for name, values in arrays.items():
            nibabel.save(nibabel.Nifti1Image(values.T, np.eye(4)), f"{stem}_{name}.nii.gz")
        return
    with library("h5py").File(f"{stem}.h5", "w") as file:
        for name, values in arrays.items():
            chunks = (1, *values.shape[1:]) if variant == "slices" else True
            file.create_dataset(name, data=values, chunks=chunks, compression="gzip")
