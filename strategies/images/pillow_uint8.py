"""Pillow to uint8 in the workers, and normalisation once for each batch.

A quarter of the bytes pass through shared memory and on to the GPU.
"""

import numpy as np
import torch
from PIL import Image

from loaderbench.contract import Data, Loader, Sample, Settings
from loaderbench.kit.images import upright_rgb

from ._normalise import normalised


class ImageFiles:
    def __init__(self, data: Data) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data.paths)

    def __getitem__(self, index: int) -> Sample:
        with Image.open(self.data.paths[index]) as image:
            small = upright_rgb(image).resize((224, 224), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(small)).permute(2, 0, 1), self.data.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return normalised(settings.dataloader(ImageFiles(data)), settings)
