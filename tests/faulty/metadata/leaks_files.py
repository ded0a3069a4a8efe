"""Opens a file for every sample, and keeps it."""

import os

from loaderbench.strategies.metadata.list import StringList


class Faulty(StringList):
    def __getitem__(self, index):
        vars(self).setdefault("files", []).append(os.open(os.devnull, os.O_RDONLY))
        return super().__getitem__(index)


def loader(data, settings):
    return settings.dataloader(Faulty(data))
