"""Crashes the interpreter."""

import ctypes

from loaderbench.strategies.metadata.list import StringList


class Faulty(StringList):
    def __getitem__(self, index):
        ctypes.string_at(0)
        return super().__getitem__(index)


def loader(data, settings):
    return settings.dataloader(Faulty(data))
