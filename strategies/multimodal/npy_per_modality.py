"""An npy file for each modality of each sample.

It saves the zip container's checksum and copies, and costs three times as many files.
"""

import numpy as np

from loaderbench.contract import Data, Loader, Settings

from ._scenes import MODALITIES, Scene, Scenes, read_npz


def read(stem: str) -> Scene:
    return {name: np.load(f"{stem}-{name}.npy") for name in MODALITIES}


def loader(data: Data, settings: Settings) -> Loader:
    stems = [str(data.scratch / str(index)) for index in range(len(data.paths))]
    for source, stem in zip(data.paths, stems, strict=True):
        for name, array in read_npz(source).items():
            np.save(f"{stem}-{name}.npy", array)
    return settings.dataloader(Scenes(data, settings, stems, read))
