"""This module turns a sample into buffers and back, with no copy of its arrays on the way."""

import io
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from loaderbench.kit.loading.stacking import is_plain

_IMAGE_MODES = "L", "RGB", "RGBA"


class CannotEncode(TypeError):
    """A value holds something that pickle refuses, such as an open file."""


def _tensor(array: np.ndarray, axes: list[int], dtype: torch.dtype) -> torch.Tensor:
    return torch.from_numpy(array).view(dtype).permute(axes)


def _subclassed(tensor: torch.Tensor, kind: Any, state: dict[str, Any]) -> torch.Tensor:
    built: torch.Tensor = tensor.as_subclass(kind)
    vars(built).update(state)
    return built


def _image(mode: str, size: tuple[int, int], pixels: Any, info: dict[Any, Any]) -> Image.Image:
    image = Image.frombytes(mode, size, pixels)
    image.info = info
    return image


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is Image.Image and value.mode in _IMAGE_MODES:
            return _image, (
                value.mode,
                value.size,
                pickle.PickleBuffer(value.tobytes()),
                value.info,
            )
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            is_dense = value.flags.c_contiguous or value.flags.f_contiguous
            return (np.asarray(value) if is_dense else np.array(value)).__reduce_ex__(5)
        if not (isinstance(value, torch.Tensor) and is_plain(value) and value.ndim):
            return NotImplemented
        if type(value) is not torch.Tensor:
            return _subclassed, (value.as_subclass(torch.Tensor), type(value), vars(value))
        # The order of the axes in memory is kept, as it decides which of torch's kernels runs.
        strides = value.stride()
        order = sorted(range(value.ndim), key=lambda axis: -strides[axis])
        dense = value.permute(order).contiguous()
        array = (dense.view(torch.int16) if value.dtype is torch.bfloat16 else dense).numpy()
        return _tensor, (array, [order.index(axis) for axis in range(value.ndim)], value.dtype)


def encoded(value: Any) -> list[memoryview]:
    """Return a value's pickle, followed by the memory of its arrays."""
    file, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    try:
        _Pickler(file, 5, buffer_callback=buffers.append).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError, ValueError) as error:
        raise CannotEncode(str(error)) from error
    return [file.getbuffer(), *(buffer.raw() for buffer in buffers)]


def decoded(parts: Sequence[Any]) -> Any:
    """Return the value of `encoded`'s parts. Its arrays are views of them."""
    return pickle.loads(parts[0], buffers=parts[1:])


def copied(value: Any) -> Any:
    return decoded([bytearray(part) for part in encoded(value)])
