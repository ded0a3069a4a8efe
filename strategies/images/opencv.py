"""OpenCV's decoder and area resize to uint8, normalised once for each batch.

Its usual linear resize is faster, but does not antialias and so gives other pictures.
"""

import cv2
import numpy as np
import torch

from loaderbench.contract import Data, Loader, Sample, Settings, Unsupported

from ._normalise import normalised


class ImageFiles:
    def __init__(self, data: Data) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data.paths)

    def __getitem__(self, index: int) -> Sample:
        image = cv2.imdecode(np.fromfile(self.data.paths[index], np.uint8), cv2.IMREAD_COLOR)
        if image is None:
            raise Unsupported(f"OpenCV cannot read {self.data.paths[index]!r}")
        shrinks = min(image.shape[:2]) >= 224  # area resizing enlarges by repeating pixels
        small = cv2.resize(
            image, (224, 224), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
        )
        x = torch.from_numpy(cv2.cvtColor(small, cv2.COLOR_BGR2RGB)).permute(2, 0, 1)
        return x, self.data.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    if settings.workers:
        cv2.setNumThreads(0)  # the workers already fill the cores
    return normalised(settings.dataloader(ImageFiles(data)), settings)
