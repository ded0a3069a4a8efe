"""Takes a known time for every sample."""

import time

from loaderbench.strategies.metadata.list import StringList


class Faulty(StringList):
    def __getitem__(self, index):
        time.sleep(0.005)
        return super().__getitem__(index)


def loader(data, settings):
    return settings.dataloader(Faulty(data))
