"""Keeps 8 MiB for every sample."""

import time

from loaderbench.strategies.metadata.list import StringList


class Faulty(StringList):
    def __getitem__(self, index):
        vars(self).setdefault("hoard", []).append(b"x" * 2**23)
        time.sleep(0.01)
        return super().__getitem__(index)


def loader(data, settings):
    return settings.dataloader(Faulty(data))
