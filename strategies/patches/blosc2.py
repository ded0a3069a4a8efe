"""A copy as mapped Blosc2 arrays, with LZ4 blocks that are a quarter of the patch each way."""

from typing import Any

from torch.utils.data import DataLoader

from loaderbench.kit.blosc_copies import as_blosc2, open_blosc2
from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Volumes


def make_loader(volumes: Volumes, cache_dir: str, **options: Any) -> DataLoader:
    return DataLoader(Patches(as_blosc2(volumes, cache_dir), open_blosc2), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches
from loaderbench.contract import About, Data, Loader, Settings, Variant

ABOUT = About(
    title="Blosc2 with small blocks",
    use_when="The copy has to be small, and you want to keep torch's DataLoader.",
    avoid_when="Tools that know only HDF5 or Zarr have to read the copy.",
    runs_on="processes",
)
VARIANTS = [
    Variant(
        name="blosc2-kit",
        docstring=(
            "Blosc2 arrays with small blocks, in the kit's DataLoader, whose workers reuse "
            "their memory."
        ),
        about={
            "title": "Blosc2 in the kit's DataLoader",
            "use_when": "The copy has to be small, or does not stay in the page cache.",
        },
        imports={"DataLoader": "loaderbench.kit"},
    ),
]


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings)
