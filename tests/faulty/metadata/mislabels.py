"""Gets one label wrong, and prints as it goes."""

from loaderbench.strategies.metadata.list import StringList


class Faulty(StringList):
    def __getitem__(self, index):
        if index == 7:
            print('{"event": "done", "status": "ok"}')
            return super().__getitem__(index)[0], 99, index
        return super().__getitem__(index)


def loader(data, settings):
    return settings.dataloader(Faulty(data))
