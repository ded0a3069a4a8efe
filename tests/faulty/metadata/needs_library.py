"""Imports what is not installed."""

import no_such_library
from loaderbench.strategies.metadata.list import StringList


class Faulty(StringList):
    def __getitem__(self, index):
        assert no_such_library
        return super().__getitem__(index)


def loader(data, settings):
    return settings.dataloader(Faulty(data))
