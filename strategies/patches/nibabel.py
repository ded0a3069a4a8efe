"""nibabel on an uncompressed .nii copy, of which its array proxy reads only the patch.

Its source and docs are at https://github.com/nipy/nibabel.
"""

from typing import Any

import nibabel
import numpy as np
from torch.utils.data import DataLoader

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Stored, Volumes, copy_into


def write(source: Stored, target: Stored) -> None:
    header = nibabel.Nifti2Header()
    header.set_data_shape(target.shape)
    header.set_data_dtype({"bool": "uint8", "float16": "float32"}.get(target.dtype, target.dtype))
    with open(target.path, "wb") as file:
        header.write_to(file)
    dtype, offset = header.get_data_dtype(), header.get_data_offset()
    copy_into(np.memmap(target.path, dtype, "r+", offset, target.shape, order="F"), source)


def make_loader(volumes: Volumes, cache_dir: str, **options: Any) -> DataLoader:
    if any(stored.format != "nifti" or stored.codec for stored in volumes.all_arrays):
        volumes = volumes.copied(cache_dir, "plain.nii", write)
    return DataLoader(Patches(volumes), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="nibabel on .nii",
    use_when="You want to keep nibabel, and have the disk for uncompressed files.",
    avoid_when="Other tools need the copy, which has no affine. Use gunzip on your files then.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings)
