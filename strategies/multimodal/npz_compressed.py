"""The original recipe: a compressed npz for each sample, resized and augmented on every read.

It is the smallest on disk at full resolution. Inflating it is most of the cost.
"""

from loaderbench.contract import Data, Loader, Settings

from ._scenes import Scenes, read_npz


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(Scenes(data, settings, data.paths, read_npz))
