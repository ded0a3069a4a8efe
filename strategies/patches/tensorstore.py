"""TensorStore reads your Zarr stores as they are, and other files or codecs from a Zarr copy.

Its pool decodes a patch's chunks side by side, while each of the loader's threads waits for one.
Its guide is https://google.github.io/tensorstore/python/tutorial.html.
"""

from typing import Any

from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Volumes
from loaderbench.kit.tensorstores import TensorStoreArray, for_tensorstore
from loaderbench.kit.threads import ThreadLoader


def make_loader(volumes: Volumes, cache_dir: str, **options: Any) -> ThreadLoader:
    return ThreadLoader(Patches(for_tensorstore(volumes, cache_dir), TensorStoreArray), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="TensorStore",
    use_when="Your data is Zarr, or other tools have to read the copy.",
    avoid_when="You need forked workers, in which TensorStore cannot be used after the parent.",
    runs_on="threads",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(ABOUT, make_loader, data, settings)
