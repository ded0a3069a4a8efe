"""zarr-python on a copy with Blosc LZ4 chunks of a megabyte, as its guide recommends.

Its guide is https://zarr.readthedocs.io/en/stable/user-guide/performance/.
"""

from typing import Any

from torch.utils.data import DataLoader

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Volumes
from loaderbench.kit.zarr_copies import as_zarr


def make_loader(volumes: Volumes, cache_dir: str, **options: Any) -> DataLoader:
    return DataLoader(Patches(as_zarr(volumes, cache_dir, large=True)), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="zarr-python with large chunks",
    use_when="You want to keep zarr-python, whose cost is mostly for each chunk.",
    avoid_when="A patch is far smaller than a megabyte.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings)
