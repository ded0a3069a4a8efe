"""`packed`, augmented by the kit's threads straight into the batch.

OpenCV and NumPy release the GIL, so no worker process or shared memory is needed.
"""

from loaderbench.contract import Data, Loader, Settings

from .._threads import on_threads
from .packed import PackedScenes


def loader(data: Data, settings: Settings) -> Loader:
    return on_threads(PackedScenes(data, settings), settings)
