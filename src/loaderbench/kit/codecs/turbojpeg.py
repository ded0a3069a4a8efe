"""This module decodes part of a JPEG, with the TurboJPEG library of libjpeg-turbo 3 or later."""

import ctypes
import functools
import sys
from contextlib import suppress
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

import numpy as np

_FILES = ("libturbojpeg.so.0", "libturbojpeg.0.dylib", "turbojpeg.dll")
_DECOMPRESS, _RGB = 1, 0
"""These values are TJINIT_DECOMPRESS and TJPF_RGB of turbojpeg.h."""
_BLOCK = 32
"""This is a multiple of every JPEG block width. A region has to begin at a block's edge."""
_MARGIN = 4
"""A region gets this margin in pixels, as its edge is not exact.

Colour is interpolated from neighbouring pixels.
"""


class _Region(ctypes.Structure):
    _fields_ = [(name, c_int) for name in ("x", "y", "width", "height")]


@functools.cache
def library() -> ctypes.CDLL | None:
    """Load TurboJPEG from the conda environment or else the system, or return None."""
    for name in (*(str(Path(sys.prefix, "lib", file)) for file in _FILES), *_FILES):
        with suppress(OSError, AttributeError):  # version 2 has none of these functions
            found = ctypes.CDLL(name)
            found.tj3Init.restype = c_void_p
            found.tj3Destroy.argtypes = [c_void_p]
            found.tj3DecompressHeader.argtypes = [c_void_p, c_char_p, c_size_t]
            found.tj3SetCroppingRegion.argtypes = [c_void_p, _Region]
            found.tj3Decompress8.argtypes = [c_void_p, c_char_p, c_size_t, c_void_p, c_int, c_int]
            return found
    return None


def decode_region(
    encoded: bytes, image_width: int, top: int, left: int, height: int, width: int
) -> np.ndarray | None:
    """Decode a box of a JPEG as H×W×3 uint8.

    Return None if the library is missing or finds any fault with the file.
    """
    turbo = library()
    if not turbo or not (handle := turbo.tj3Init(_DECOMPRESS)):
        return None
    start = max(0, left - _MARGIN) // _BLOCK * _BLOCK
    end = min(image_width, left + width + _MARGIN)
    pixels = np.empty((height, end - start, 3), np.uint8)
    try:
        failed = (
            turbo.tj3DecompressHeader(handle, encoded, len(encoded))
            or turbo.tj3SetCroppingRegion(handle, _Region(start, top, end - start, height))
            or turbo.tj3Decompress8(handle, encoded, len(encoded), pixels.ctypes.data, 0, _RGB)
        )
    finally:
        turbo.tj3Destroy(handle)
    return None if failed else pixels[:, left - start : left - start + width]
