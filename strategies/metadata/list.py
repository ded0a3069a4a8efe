"""A Python list of strings.

Reading one writes its reference count, so each forked worker ends up with a copy of them all.
"""

from loaderbench.contract import Data, Loader, Sample, Settings

from ._common import feature, strings


class StringList:
    def __init__(self, data: Data) -> None:
        self.strings = list(strings(data))
        self.labels = data.labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Sample:
        return feature(self.strings[index].encode()), self.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(StringList(data))
