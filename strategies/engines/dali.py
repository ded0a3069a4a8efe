"""NVIDIA DALI on CPU threads, with its own readers, decoder and resize.

No Python runs for a sample, and the same pipeline can move to a GPU.
"""

from loaderbench.contract import Data, Loader, Settings

from ..arrays import dali_numpy
from ..images import dali_cpu


def loader(data: Data, settings: Settings) -> Loader:
    return (dali_numpy if data.paths[0].endswith(".npy") else dali_cpu).loader(data, settings)
