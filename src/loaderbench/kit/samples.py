"""These classes load images or arrays in a way that any engine can run, on threads or processes.

Threads make whole float32 batches. Processes send the narrow batch, which the main one widens.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch.utils.data import get_worker_info

from loaderbench.kit.codecs.array_files import find_arrays
from loaderbench.kit.codecs.npy import borrow_array, centre_crop
from loaderbench.kit.decode import normalise, read_image
from loaderbench.kit.files import folders
from loaderbench.kit.files.errors import reading
from loaderbench.kit.files.labels import labelled
from loaderbench.kit.loading.batches import MappedBatches
from loaderbench.kit.loading.private import shared_storage
from loaderbench.kit.tensors import Buffers, to_tensor

Batch = tuple[torch.Tensor, torch.Tensor]


def empty_batch(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """Allocate a batch, which in a DataLoader worker is in shared memory, as in `default_collate`.

    A batch on its heap would be copied to be sent, and can leave a hole that is never reused.
    """
    if get_worker_info() is None:
        return torch.empty(shape, dtype=dtype)
    batch = torch.empty(0, dtype=dtype)
    storage = shared_storage(math.prod(shape) * batch.element_size())
    return batch.set_(storage).view(shape)


class Samples(ABC):
    """This class loads the files at `paths`, with their `labels`, as samples of this `shape`.

    `dtype` is the narrow dtype in which they are stored.

    >>> x, label = find_samples("arrays").whole_batch([0, 1])
    """

    def __init__(
        self, paths: Sequence[str], labels: np.ndarray, shape: Sequence[int], dtype: DTypeLike
    ) -> None:
        self.paths, self.labels, self.shape = paths, np.asarray(labels), tuple(shape)
        self.narrow_dtype = to_tensor(np.empty(0, dtype)).dtype
        self.example = np.empty(shape, np.float32), 0
        self.buffers: Buffers | None = Buffers()

    @abstractmethod
    def read(self, index: int) -> torch.Tensor:
        """Return one sample in its narrow dtype, which this thread's next read may overwrite."""

    @abstractmethod
    def convert(self, narrow: torch.Tensor, out: torch.Tensor) -> None:
        """Convert one sample or a batch from its narrow dtype into float32 `out`."""

    def __len__(self) -> int:
        return len(self.paths)

    def floats(self, rows: int) -> torch.Tensor:
        """Allocate a float32 batch, from the same kind of pool that `ThreadLoader` has."""
        shape = (rows, *self.shape)
        return self.buffers.floats(shape) if self.buffers else torch.empty(shape)

    def read_into(self, index: int, out: list[np.ndarray]) -> None:
        self.convert(self.read(index), torch.from_numpy(out[0]))
        out[1][...] = self.labels[index]

    def whole_batch(self, indices: list[int]) -> Batch:
        x = self.floats(len(indices))
        for out, index in zip(x, indices, strict=True):
            self.convert(self.read(index), out)
        return x, torch.from_numpy(self.labels[indices])

    def narrow_batch(self, indices: list[int]) -> Batch:
        x = empty_batch((len(indices), *self.shape), self.narrow_dtype)
        for out, index in zip(x, indices, strict=True):
            out.copy_(self.read(index))
        return x, torch.from_numpy(self.labels[indices])

    def widened(self, loader: Any) -> MappedBatches:
        def widen(narrow: torch.Tensor, label: torch.Tensor) -> Batch:
            x = self.floats(len(narrow))
            self.convert(narrow, x)
            return x, label

        return MappedBatches(loader, widen)


class ImageSamples(Samples):
    """These samples are images, resized to `size` and normalised as for ImageNet.

    >>> x, label = ImageSamples(*find_images("photos"), (8, 8)).narrow_batch([0, 1])
    """

    def __init__(
        self, paths: Sequence[str], labels: np.ndarray, size: Sequence[int] = (224, 224)
    ) -> None:
        super().__init__(paths, labels, (3, *size), np.uint8)

    def read(self, index: int) -> torch.Tensor:
        with reading(self.paths[index]):
            return read_image(self.paths[index], self.shape[1:])

    def convert(self, narrow: torch.Tensor, out: torch.Tensor) -> None:
        normalise(narrow, out)


class ArraySamples(Samples):
    """These samples are arrays, centre-cropped to `shape`. `key` names an npz file's member."""

    key: str | None = None

    def read(self, index: int) -> torch.Tensor:
        with reading(self.paths[index]):
            return to_tensor(centre_crop(borrow_array(self.paths[index], self.key), self.shape))

    def convert(self, narrow: torch.Tensor, out: torch.Tensor) -> None:
        out.copy_(narrow)


def find_samples(
    path: folders.PathLike,
    *,
    key: str | None = None,
    whole: bool = False,
    allow_rounding: bool = False,
) -> Samples:
    """Return the images at `path`, or its arrays if there are more.

    `key`, `whole` and `allow_rounding` are as for `find_arrays`.

    >>> len(find_samples("photos"))
    4
    """
    found = folders.find_files(path, folders.IMAGE_SUFFIXES | folders.ARRAY_SUFFIXES, whole=whole)
    images = [file for file in found if not file.lower().endswith(tuple(folders.ARRAY_SUFFIXES))]
    if 2 * len(images) >= len(found):
        return ImageSamples(*labelled(images, path, whole))
    samples = ArraySamples(*find_arrays(path, key, whole=whole, allow_rounding=allow_rounding))
    samples.key = key
    return samples
