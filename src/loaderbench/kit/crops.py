"""This module does the usual random resized crop, and decodes only the pixels that it keeps."""

import io
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from loaderbench.kit.codecs import turbojpeg
from loaderbench.kit.decode import decode_image, normalise, resized
from loaderbench.kit.draws import CROP_AREAS, CROP_ASPECTS, Box, drawn_box
from loaderbench.kit.files.errors import reading
from loaderbench.kit.images import ORIENTATION

FULL_SIZE = 2**30
"""Passing this as `least_side` makes `decode_image` decode at full size."""


def random_box(
    height: int,
    width: int,
    scale: Sequence[float] = CROP_AREAS,
    ratio: Sequence[float] = CROP_ASPECTS,
    generator: torch.Generator | None = None,
) -> Box:
    """Return the box that torchvision's `RandomResizedCrop` draws from the same RNG state."""

    def uniform(low: float, high: float) -> torch.Tensor:
        return torch.empty(1).uniform_(low, high, generator=generator)

    def offset(room: int) -> int:
        return int(torch.randint(room + 1, (1,), generator=generator))

    log_ratios = torch.tensor(ratio).log().tolist()

    def area_and_aspect() -> tuple[float, float]:
        return float(uniform(*scale)), float(uniform(*log_ratios).exp())

    return drawn_box(height, width, area_and_aspect, offset, ratio)


def _plain_jpeg_size(encoded: bytes) -> tuple[int, int] | None:
    if not (encoded.startswith(b"\xff\xd8") and encoded.endswith(b"\xff\xd9")):
        return None
    with Image.open(io.BytesIO(encoded)) as image:
        plain = image.mode in ("L", "RGB") and image.getexif().get(ORIENTATION, 1) == 1
        return (image.height, image.width) if plain else None


def warn_without_turbojpeg() -> None:
    """Say how to install libjpeg-turbo 3, if `decode_crop` has to do without it.

    >>> warn_without_turbojpeg()
    """
    if not turbojpeg.library():
        advice = "conda install -c conda-forge libjpeg-turbo"
        warnings.warn(f"Whole JPEGs are decoded, which is slower: {advice}", stacklevel=2)


def decode_crop(path: str, choose: Callable[[int, int], Box]) -> np.ndarray:
    """Return the box `choose(height, width)` of the image at `path`, as upright H×W×3 uint8.

    >>> decode_crop(photo, lambda height, width: (0, 0, 10, width)).shape
    (10, 64, 3)
    """

    def chosen(height: int, width: int) -> Box:
        top, left, rows, columns = box = choose(height, width)
        if not (0 <= top < top + rows <= height and 0 <= left < left + columns <= width):
            raise ValueError(f"the box {box} does not lie within its {height}×{width} pixels")
        return box

    with reading(path):
        box, encoded = None, Path(path).read_bytes() if turbojpeg.library() else b""
        if size := _plain_jpeg_size(encoded):
            box = chosen(*size)
            if (pixels := turbojpeg.decode_region(encoded, size[1], *box)) is not None:
                return pixels
        pixels = decode_image(path, FULL_SIZE)
        top, left, rows, columns = box or chosen(*pixels.shape[:2])
        return pixels[top : top + rows, left : left + columns]


def read_random_crop(
    path: str,
    size: Sequence[int] = (224, 224),
    scale: Sequence[float] = CROP_AREAS,
    ratio: Sequence[float] = CROP_ASPECTS,
    generator: torch.Generator | None = None,
) -> torch.Tensor:
    """Return `RandomResizedCrop(size, scale, ratio)` of the image at `path`, as 3×H×W uint8.

    >>> x = read_random_crop(photo, (224, 224), generator=torch.Generator())
    """
    crop = decode_crop(
        path, lambda rows, columns: random_box(rows, columns, scale, ratio, generator)
    )
    return resized(crop, size)


def finish(crop: np.ndarray, flipped: bool, out: np.ndarray) -> None:
    """Resize, perhaps flip, and normalise `crop`, H×W×3 uint8, into `out`, 3×H×W float32.

    >>> finish(decode_image(photo, 48), True, x := np.empty((3, 8, 8), np.float32))
    """
    pixels = resized(crop, out.shape[1:])
    normalise(pixels.flip(-1) if flipped else pixels, torch.from_numpy(out))
