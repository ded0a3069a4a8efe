"""`pillow-uint8` with `draft`, which lets libjpeg decode at a half, a quarter or an eighth.

It pays when the JPEGs are at least twice the target size on both sides.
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
            image.draft("RGB", (224, 224))
            small = upright_rgb(image).resize((224, 224), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(small)).permute(2, 0, 1), self.data.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return normalised(settings.dataloader(ImageFiles(data)), settings)
