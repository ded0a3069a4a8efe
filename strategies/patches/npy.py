"""An uncompressed npy copy of each array, of which a patch is a slice of a memory map."""

from typing import Any

from torch.utils.data import DataLoader

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Volumes, as_npy


def make_loader(volumes: Volumes, cache_dir: str, **options: Any) -> DataLoader:
    return DataLoader(Patches(as_npy(volumes, cache_dir)), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="An npy memory map",
    use_when="The uncompressed data stays in the page cache.",
    avoid_when="It does not, as a patch then needs a page from the disk for each of its rows.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings)
