"""The npz files saved again without compression.

The loading code stays as it is. It pays when the disk is faster than zlib.
"""

import numpy as np

from loaderbench.contract import Data, Loader, Settings

from ._scenes import Scenes, read_npz


def loader(data: Data, settings: Settings) -> Loader:
    paths = [str(data.scratch / f"{index}.npz") for index in range(len(data.paths))]
    for source, path in zip(data.paths, paths, strict=True):
        np.savez(path, **read_npz(source))  # type: ignore[arg-type]
    return settings.dataloader(Scenes(data, settings, paths, read_npz))
