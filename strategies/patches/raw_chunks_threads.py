"""libdeflate decompresses the raw chunks, on threads that write into the batch.

h5py's own reads would hold one lock for all threads while they decompress.
"""

from typing import Any

from loaderbench.kit.gzip_chunks import open_gzip_chunks
from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Volumes
from loaderbench.kit.threads import ThreadLoader


def make_loader(volumes: Volumes, **options: Any) -> ThreadLoader:
    return ThreadLoader(Patches(volumes, open_gzip_chunks), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import adapt_patches, require
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="libdeflate on threads",
    use_when="The files are HDF5 with gzip, and must stay as they are.",
    avoid_when="Your transforms do much in pure Python, or your training step needs the GIL.",
    runs_on="threads",
)


def loader(data: Data, settings: Settings) -> Loader:
    require(data, "hdf5", "gzip")
    return adapt_patches(ABOUT, make_loader, data, settings)
