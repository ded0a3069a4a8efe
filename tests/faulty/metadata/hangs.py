"""Hangs, ignores SIGTERM, and leaves a daemon and named shared memory behind."""

import signal
import subprocess
import time

import torch
from loaderbench.strategies.metadata.list import StringList


class Faulty(StringList):
    def __getitem__(self, index):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.run("setsid sleep 600 &", shell=True)
        torch.multiprocessing.set_sharing_strategy("file_system")
        self.held = torch.ones(1000).share_memory_()
        time.sleep(600)
        return super().__getitem__(index)


def loader(data, settings):
    return settings.dataloader(Faulty(data))
