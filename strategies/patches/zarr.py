"""zarr-python on a copy with Blosc LZ4 chunks that fit the patch, in a file each.

Its guide is https://zarr.readthedocs.io/en/stable/user-guide/performance/.
"""

from typing import Any

from torch.utils.data import DataLoader

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Volumes
from loaderbench.kit.zarr_copies import as_zarr


def make_loader(
    volumes: Volumes, cache_dir: str, large: bool = False, sharded: bool = False, **options: Any
) -> DataLoader:
    return DataLoader(Patches(as_zarr(volumes, cache_dir, large=large, sharded=sharded)), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches
from loaderbench.contract import About, Data, Loader, Settings, Variant

ABOUT = About(
    title="zarr-python",
    use_when="Patches are large, or other tools work on the same store.",
    avoid_when="A patch has many small chunks, as each costs Python time.",
    runs_on="processes",
)
VARIANTS = [
    Variant(
        name="zarr-large",
        docstring=(
            "zarr-python on a copy with Blosc LZ4 chunks of a megabyte, as its guide "
            "recommends.\n\n"
            "Its guide is https://zarr.readthedocs.io/en/stable/user-guide/performance/."
        ),
        about={
            "title": "zarr-python with large chunks",
            "use_when": "You want to keep zarr-python, whose cost is mostly for each chunk.",
            "avoid_when": "A patch is far smaller than a megabyte.",
        },
        arguments={"large": True},
    ),
    Variant(
        name="zarr-sharded",
        docstring=(
            "zarr-python on a copy whose chunks are gathered in shards, so that it has few "
            "files.\n\n"
            "Its guide is https://zarr.readthedocs.io/en/stable/user-guide/performance/."
        ),
        about={
            "title": "zarr-python with shards",
            "use_when": "A file for each chunk would be too many for your file system.",
        },
        arguments={"sharded": True},
    ),
]


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings)
