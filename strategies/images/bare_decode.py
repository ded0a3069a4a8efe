"""Each JPEG decoded on all cores, at the smallest scale that will do, and nothing else.

It is the ceiling for any strategy that decodes these files on the CPU.
"""

from loaderbench.contract import Data, Loader, Settings
from loaderbench.kit.decode import decode_image

from .._bare import bare

BARE = True


def loader(data: Data, settings: Settings) -> Loader:
    return bare(data, settings, lambda path: decode_image(path, max(data.shape)))
