"""The kit's `ThreadLoader`, whose threads write samples into batch buffers that it reuses.

It pays when the decoders release the GIL, as those of images and arrays do.
"""

from loaderbench.contract import Data, Loader, Settings

from .._threads import on_threads
from ._work import files_of


def loader(data: Data, settings: Settings) -> Loader:
    return on_threads(files_of(data), settings)
