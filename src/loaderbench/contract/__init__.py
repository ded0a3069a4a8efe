"""The contract says what a strategy is given, and what it must give back.

A strategy is a module with a function `loader(data, settings)`. It returns something that can be
iterated once per epoch, and yields `(x, label, index)` tensors: `x` is float32 with the shape
`(batch, *data.shape)`, and the other two are int64 on the host. Each epoch holds every sample
once, in a new random order. This package imports torch only when a loader is built.
"""

from loaderbench.contract.about import About, Variant
from loaderbench.contract.data import IRREGULAR, Batch, Data, Loader, Sample, Unsupported
from loaderbench.contract.settings import Settings
from loaderbench.kit import Dialect, Epochs

__all__ = [
    "IRREGULAR",
    "About",
    "Batch",
    "Data",
    "Dialect",
    "Epochs",
    "Loader",
    "Sample",
    "Settings",
    "Unsupported",
    "Variant",
]
