"""Decoding part of a JPEG, with the TurboJPEG library of libjpeg-turbo 3 or later."""

import ctypes
import functools
import sys
from contextlib import suppress
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

import numpy as np

_FILES = ("libturbojpeg.so.0", "libturbojpeg.0.dylib", "turbojpeg.dll")
_DECOMPRESS, _RGB = 1, 0
"""TJINIT_DECOMPRESS and TJPF_RGB of turbojpeg.h."""
_BLOCK = 32
"""A multiple of every width of a JPEG's blocks. A region has to begin at the edge of one."""
_MARGIN = 4
"""Colour is interpolated from neighbours, so the outermost pixels of a region are not exact."""


class _Region(ctypes.Structure):
    _fields_ = [(name, c_int) for name in ("x", "y", "width", "height")]


@functools.cache
def library() -> ctypes.CDLL | None:
    """That of the conda environment, or else the system's."""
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
    """H×W×3 uint8, or None if the library is missing or finds any fault with the file."""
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
