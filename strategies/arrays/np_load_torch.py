"""`np.load` for each sample, converted to float32 by torch.

Torch converts float16 with vector instructions, so this is a one-line gain.
"""

import torch

from loaderbench.contract import Data, Loader, Sample, Settings
from loaderbench.kit import centre_crop, read_array


class NpyFiles:
    def __init__(self, data: Data) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data.paths)

    def __getitem__(self, index: int) -> Sample:
        crop = centre_crop(read_array(self.data.paths[index], self.data.key), self.data.shape)
        return torch.from_numpy(crop).float(), self.data.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse("big-endian arrays", "long doubles")
    return settings.dataloader(NpyFiles(data))
