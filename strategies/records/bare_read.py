"""One file of all the records, read from end to end a batch at a time, and nothing else.

No format that has to shuffle and convert can read its bytes faster.
"""

import math
from collections.abc import Iterator

import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._records import samples

BARE = True


def loader(data: Data, settings: Settings) -> Loader:
    with open(data.scratch / "all", "wb") as file:
        file.writelines(sample.tobytes() for sample in samples(data))
    buffer = bytearray(settings.batch_size * math.prod(data.shape))
    labels, nothing = torch.from_numpy(data.labels), torch.empty(0)

    def epoch() -> Iterator[Batch]:
        with open(data.scratch / "all", "rb", buffering=0) as file:
            for index in torch.randperm(len(labels)).split(settings.batch_size):
                file.readinto(buffer)
                yield nothing, labels[index], index

    return Epochs(epoch)
