"""Each worker opens a file once, and keeps its handle.

With indexed_gzip installed, nibabel then keeps an index into a .nii.gz file.
"""

from typing import Any

from torch.utils.data import DataLoader

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Volumes


def make_loader(volumes: Volumes, **options: Any) -> DataLoader:
    return DataLoader(Patches(volumes), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches, with_usual_cache
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="One handle for each worker",
    use_when="Patches are small, or opening a file is slow, as on a network.",
    avoid_when="Decompressing is most of the cost, or there are far more than 64 arrays.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings, with_usual_cache)
