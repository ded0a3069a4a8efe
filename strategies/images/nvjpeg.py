"""torchvision's nvJPEG decoder, given a batch of undecoded files at a time.

The workers only read bytes. It pays when a GPU has time to spare and DALI is not wanted.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torchvision.io import ImageReadMode, decode_jpeg
from torchvision.transforms.v2.functional import resize

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._normalise import normalised

NEEDS_CUDA = True


class EncodedFiles:
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitems__(self, indices: list[int]) -> tuple[torch.Tensor, list[int], list[int]]:
        """One tensor for the batch, as each tensor from a worker costs a file descriptor."""
        files = [np.fromfile(self.paths[index], np.uint8) for index in indices]
        return torch.from_numpy(np.concatenate(files)), [len(file) for file in files], indices


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse("PNG files", "WEBP files", "BMP files", "TIFF files")
    data.refuse("CMYK images", "EXIF-rotated images")
    files = settings.dataloader(EncodedFiles(data.paths), collate_fn=tuple)
    labels = torch.from_numpy(data.labels)

    def epoch() -> Iterator[Batch]:
        for encoded, lengths, indices in files:
            images = decode_jpeg(list(encoded.split(lengths)), ImageReadMode.RGB, settings.device)
            x = torch.stack([resize(image, [224, 224], antialias=True) for image in images])
            index = torch.as_tensor(indices)
            yield x, labels[index], index

    return normalised(Epochs(epoch), settings)
