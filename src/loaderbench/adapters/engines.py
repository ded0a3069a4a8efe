"""This adapter builds the samples that every engine loads."""

from collections.abc import Callable
from typing import Any

from loaderbench.adapters import adapt, indices
from loaderbench.adapters.files import dtype_of
from loaderbench.contract import About, Data, Loader, Settings
from loaderbench.kit.samples import ArraySamples, ImageSamples, Samples


def adapt_engine(
    about: About, make_loader: Callable[..., Any], data: Data, settings: Settings
) -> Loader:
    samples: Samples
    if data.paths[0].endswith(".npy"):
        samples = ArraySamples(data.paths, indices(data), data.shape, dtype_of(data))
    else:
        samples = ImageSamples(data.paths, indices(data), data.shape[1:])
    if not settings.reuse:
        samples.buffers = None
    return adapt(about, make_loader, data, settings, samples=samples)
