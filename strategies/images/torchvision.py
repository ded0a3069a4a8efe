"""torchvision's decoder and its uint8 resize, normalised once for each batch.

The resize uses vector instructions and matches Pillow's. TorchCodec is to replace the decoder.
"""

from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms.v2.functional import resize

from loaderbench.contract import Data, Loader, Sample, Settings

from ._normalise import normalised


class ImageFiles:
    def __init__(self, data: Data) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data.paths)

    def __getitem__(self, index: int) -> Sample:
        image = decode_image(self.data.paths[index], ImageReadMode.RGB, apply_exif_orientation=True)
        return resize(image, [224, 224], antialias=True), self.data.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse("BMP files", "TIFF files", "16-bit images")
    return normalised(settings.dataloader(ImageFiles(data)), settings)
