"""Reading and cropping every file once, for the strategies that convert the data first."""

from collections.abc import Iterator

import numpy as np

from loaderbench.contract import Data
from loaderbench.kit import centre_crop, read_array


def crops(data: Data) -> Iterator[np.ndarray]:
    return (centre_crop(read_array(path, data.key), data.shape).real for path in data.paths)


def storage_dtype(data: Data) -> np.dtype:
    """The files' own dtype if they share a narrow one, and otherwise float32."""
    dtype = next(crops(data)).dtype.newbyteorder("=")
    mixed = sum(trait.startswith("dtype ") for trait in data.traits) > 1
    return np.dtype(np.float32) if mixed or dtype.itemsize > 2 else dtype
