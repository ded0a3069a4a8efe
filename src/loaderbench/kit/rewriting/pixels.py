"""Between changed steps, a Pillow image travels as a uint8 tensor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image


@dataclass
class Pixels:
    """This wrapper tells a picture that a change has converted from a tensor of the user's own."""

    tensor: torch.Tensor
    """The tensor is C×H×W uint8."""

    @classmethod
    def of_array(cls, array: np.ndarray) -> "Pixels":
        return cls(torch.from_numpy(np.atleast_3d(array)).permute(2, 0, 1))


def as_pixels(value: Any) -> Any:
    """Return a grey or RGB Pillow image as Pixels, and any other value as it is."""
    if isinstance(value, Image.Image) and value.mode in ("L", "RGB"):
        return Pixels.of_array(np.array(value))
    return value


def as_image(value: Any) -> Any:
    """Return Pixels as a Pillow image, and any other value as it is."""
    if isinstance(value, Pixels):
        return Image.fromarray(value.tensor.permute(1, 2, 0).squeeze(2).numpy())
    return value
