"""NVIDIA DALI, decoding and resizing on CPU threads.

It needs no worker process and no GPU, and leaves a GPU to the model.
"""

from loaderbench.contract import Data, Loader, Settings

from ._dali import dali_loader


def loader(data: Data, settings: Settings) -> Loader:
    return dali_loader(data, settings, "cpu")
