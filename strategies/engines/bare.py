"""The bare read of the arrays, or the bare decode of the images, on all cores.

It is the ceiling for any engine that runs this work.
"""

from loaderbench.contract import Data, Loader, Settings

from ..arrays import bare_read
from ..images import bare_decode

BARE = True


def loader(data: Data, settings: Settings) -> Loader:
    return (bare_read if data.paths[0].endswith(".npy") else bare_decode).loader(data, settings)
