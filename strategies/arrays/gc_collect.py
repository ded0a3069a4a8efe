"""`np-load` with `gc.collect()` after each sample.

A cautionary case: it frees nothing, and walks every object that importing torch created.
"""

import gc

from loaderbench.contract import Data, Loader, Sample, Settings

from .np_load import NpyFiles

CAUTIONARY = True


class Collecting(NpyFiles):
    def __getitem__(self, index: int) -> Sample:
        sample = super().__getitem__(index)
        gc.collect()
        return sample


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(Collecting(data))
