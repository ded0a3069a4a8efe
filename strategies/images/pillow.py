"""The usual recipe: Pillow, `Resize`, `ToTensor` and `Normalize` for each sample.

It is what `ImageFolder` does. It ignores EXIF rotation, and clips 16-bit images to white.
"""

from PIL import Image
from torchvision import transforms

from loaderbench.contract import Data, Loader, Sample, Settings
from loaderbench.kit.images import MEAN, STD


class ImageFiles:
    def __init__(self, data: Data) -> None:
        self.data = data
        self.transform = transforms.Compose(
            [transforms.Resize((224, 224)), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
        )

    def __len__(self) -> int:
        return len(self.data.paths)

    def __getitem__(self, index: int) -> Sample:
        with Image.open(self.data.paths[index]) as image:
            return self.transform(image.convert("RGB")), self.data.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(ImageFiles(data))
