"""NVIDIA DALI, decoding and resizing on the GPU.

`hw_decoder_load` splits the JPEGs between the hardware decoder and CUDA cores with CPU threads.
"""

from loaderbench.contract import Data, Loader, Settings

from ._dali import dali_loader

NEEDS_CUDA = True


def loader(data: Data, settings: Settings) -> Loader:
    return dali_loader(data, settings, "mixed" if settings.device == "cuda" else "cpu")
