"""A worker is killed in the middle of an epoch."""

import os
import signal

from loaderbench.strategies.metadata.list import StringList


class Faulty(StringList):
    def __getitem__(self, index):
        if index == 100:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__getitem__(index)


def loader(data, settings):
    return settings.dataloader(Faulty(data))
