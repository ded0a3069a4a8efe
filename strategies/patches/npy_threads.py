"""Mapped npy copies, from which threads convert each patch straight into the batch."""

from typing import Any

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Volumes, as_npy
from loaderbench.kit.threads import ThreadLoader


def make_loader(volumes: Volumes, cache_dir: str, **options: Any) -> ThreadLoader:
    return ThreadLoader(Patches(as_npy(volumes, cache_dir)), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="An npy memory map on threads",
    use_when="The uncompressed data stays in the page cache.",
    avoid_when="It does not stay in the page cache, or your transforms do much in pure Python.",
    runs_on="threads",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings)
