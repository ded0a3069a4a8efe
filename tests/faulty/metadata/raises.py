"""Raises an error that holds a path."""

from loaderbench.strategies.metadata.list import StringList


class Faulty(StringList):
    def __getitem__(self, index):
        open("/nowhere/of/mine/gone.txt").close()
        return super().__getitem__(index)


def loader(data, settings):
    return settings.dataloader(Faulty(data))
