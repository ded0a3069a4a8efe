"""Strings packed into shared memory, with a table of offsets.

There is one copy under fork, spawn and forkserver alike, and the strings may be of any lengths.
"""

from loaderbench.contract import Data, Loader, Sample, Settings
from loaderbench.kit import SharedList

from ._common import feature, strings


class SharedStrings:
    def __init__(self, data: Data) -> None:
        self.strings = SharedList(strings(data))
        self.labels = data.labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Sample:
        return feature(self.strings[index].encode()), self.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(SharedStrings(data))
