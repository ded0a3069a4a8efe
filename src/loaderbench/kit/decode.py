"""This module decodes images with little time under the GIL, so that threads run in parallel."""

import io
import re
import struct
import threading
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

from loaderbench.kit.files.borrow import read_reusing
from loaderbench.kit.files.errors import DataError
from loaderbench.kit.images import MEAN, STD, upright_rgb

try:
    import cv2
except ImportError:  # loaderbench-lite installs none, as a second OpenCV breaks the first
    cv2 = None  # type: ignore[assignment]

_SEGMENT = struct.Struct(">HHBHHB")
"""This struct unpacks a JPEG marker and its length, and then the fields of a frame header."""
_XMP_ROTATION = re.compile(rb'tiff:Orientation(="|>)[2-8]')
_scratch = threading.local()
"""Decoding has its own buffer, as the caller may still hold the result of a `borrow_` function."""
_SCALE = (1 / (255 * torch.tensor(STD))).view(3, 1, 1)
_SHIFT = (-torch.tensor(MEAN) / torch.tensor(STD)).view(3, 1, 1)


def _shorter_side(encoded: memoryview) -> int:
    """Return the shorter side of a JPEG that OpenCV reads correctly, or else 0.

    Pillow's parser would hold the GIL for longer.
    """
    if encoded[:2] != b"\xff\xd8" or encoded[-2:] != b"\xff\xd9":
        return 0  # OpenCV would pass over a truncated file, where Pillow raises
    at = 2
    while at + _SEGMENT.size <= len(encoded):
        marker, length, bits, height, width, channels = _SEGMENT.unpack_from(encoded, at)
        if marker in (0xFFC0, 0xFFC1, 0xFFC2):
            return min(height, width) if bits == 8 and channels in (1, 3) else 0
        if marker >> 8 != 0xFF or marker == 0xFFDA:
            break
        is_xmp = marker == 0xFFE1 and encoded[at + 4 : at + 8] == b"http"
        if is_xmp and _XMP_ROTATION.search(encoded, at, at + 2 + length):
            break  # OpenCV obeys only EXIF
        at += 2 + length
    return 0


def _decode_jpeg(encoded: memoryview, reduction: int) -> np.ndarray | None:
    # This flag only sets the scale. Colour is a bit of its own.
    scale = getattr(cv2, f"IMREAD_REDUCED_GRAYSCALE_{reduction}") if reduction > 1 else 0
    if hasattr(cv2, "IMREAD_COLOR_RGB"):  # from OpenCV 4.11
        return cv2.imdecode(np.frombuffer(encoded, np.uint8), scale | cv2.IMREAD_COLOR_RGB)
    pixels = cv2.imdecode(np.frombuffer(encoded, np.uint8), scale | cv2.IMREAD_COLOR)
    return None if pixels is None else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def decode_image(path: str, least_side: int) -> np.ndarray:
    """Decode the image at `path` as upright RGB, H×W×3 uint8.

    A JPEG is decoded at a reduced size, if both sides keep `least_side` pixels.

    >>> decode_image(photo, 24).shape
    (24, 32, 3)
    """
    return decode_bytes(read_reusing(path, _scratch), least_side, path)


def decode_bytes(encoded: memoryview, least_side: int, path: str) -> np.ndarray:
    """Decode the bytes of an image as `decode_image` does. An error names the file as `path`."""
    if cv2 and (side := _shorter_side(encoded)):
        reduction = next((n for n in (8, 4, 2) if n * least_side <= side), 1)
        if (pixels := _decode_jpeg(encoded, reduction)) is not None:
            return pixels
    try:
        with Image.open(io.BytesIO(encoded)) as image:
            image.draft("RGB", (least_side, least_side))
            return np.array(upright_rgb(image))
    except Image.UnidentifiedImageError:
        raise ValueError(f"{path}: it is not an image") from None
    except (OSError, DataError) as error:
        raise DataError(f"{path}: {error}") from error


def resized(picture: np.ndarray, size: Sequence[int]) -> torch.Tensor:
    """Resize H×W×3 uint8 to `size` (height, width) with antialiasing, and return 3×H×W uint8."""
    pixels = torch.from_numpy(np.ascontiguousarray(picture)[None]).permute(0, 3, 1, 2)
    return torch.nn.functional.interpolate(pixels, tuple(size), mode="bilinear", antialias=True)[0]


def read_image(path: str, size: Sequence[int]) -> torch.Tensor:
    """Read the image at `path` as 3×H×W uint8, resized to `size` (height, width) with antialiasing.

    >>> read_image(photo, (8, 16)).shape
    torch.Size([3, 8, 16])
    """
    return resized(decode_image(path, max(size)), size)


def normalise(pictures: torch.Tensor, out: torch.Tensor) -> None:
    """Apply `ToTensor` and ImageNet's `Normalize` to uint8 `pictures`, into float32 `out`.

    >>> normalise(read_image(photo, (8, 8)), x := torch.empty(3, 8, 8))
    """
    # Given uint8, addcmul would allocate a float copy, and such blocks fragment glibc's heap.
    torch.addcmul(_SHIFT, out.copy_(pictures), _SCALE, out=out)
