"""This module turns any Pillow image into the picture that a viewer would show."""

import io
import os
import re

import numpy as np
from PIL import Image, ImageOps

from loaderbench.kit.files.errors import Ambiguous, reading

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
ORIENTATION = 0x0112
"""This EXIF tag says how the picture is rotated or mirrored."""
BITS_PER_SAMPLE, SAMPLE_FORMAT = 258, 339
"""These TIFF tags give the width and the type of a pixel's values."""
PIXEL_RANGE = "LOADERBENCH_PIXEL_RANGE"
NARROW = 2**14
"""A 16-bit image that stays below this may be a dark one, or come from a sensor with fewer bits."""


def _tiff_tag(image: Image.Image, tag: int, default: int) -> int:
    value = getattr(image, "tag_v2", {}).get(tag, default)
    return int(value[0] if isinstance(value, tuple) else value)


def unranged_dtype(image: Image.Image) -> str | None:
    """Return the dtype of a signed, 32-bit or float image, or None for any other image.

    Those types have no agreed black and white.
    """
    signed = _tiff_tag(image, SAMPLE_FORMAT, 1) == 2
    if image.mode == "I" and image.format not in ("PNG", "PPM"):  # those two have 16 bits
        return "uint32" if image.format == "TIFF" and not signed else "int32"
    return "float32" if image.mode == "F" else "int8" if image.mode == "L" and signed else None


def _to_eight_bits(values: np.ndarray, bits: int | None, is_cut: bool = False) -> np.ndarray:
    """Scale pixel `values` to uint8.

    `bits` is None if the type has no fixed range. `is_cut` says that the low 8 bits are lost.
    """
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    lowest, highest = finite.min(initial=0), finite.max(initial=0)
    if given := os.environ.get(PIXEL_RANGE):
        if not re.fullmatch(r"(-?[\d.]+),(?!\1$)-?[\d.]+", given):
            raise Ambiguous(f"{PIXEL_RANGE} is {given!r}, and not two numbers such as 0,4095")
        black, white = map(float, given.split(","))
    elif bits and (bits < 16 or not 0 < highest < NARROW):
        return (values >> (bits - 8)).astype(np.uint8)
    elif lowest >= 0 and highest <= (values.dtype.kind == "f"):
        black, white = 0, 1
    else:
        raise Ambiguous(
            f"its values lie from {lowest:g} to {highest:g}, and it does not say which is white: "
            f"set {PIXEL_RANGE} to black and white, as in 0,4095 for 12 bits or 0,65535 for 16"
        )
    if is_cut and given and white < NARROW:
        raise Ambiguous("Pillow reads only the top 8 bits of 16-bit colour: save it as an npy file")
    scaled = (values.astype(np.float64) - black) * (255 / (white - black))
    return np.nan_to_num(scaled.clip(0, 255)).round().astype(np.uint8)


def upright_rgb(image: Image.Image) -> Image.Image:
    """Return `image` in RGB, rotated as its EXIF or XMP data ask.

    Values that Pillow would clip are scaled to 8 bits.

    >>> upright_rgb(Image.new("F", (1, 1), 0.2)).getpixel((0, 0))
    (51, 51, 51)
    """
    unranged, bits = None, 16
    if image.mode != "RGB":
        unranged, bits = unranged_dtype(image), _tiff_tag(image, BITS_PER_SAMPLE, 16)
    is_deep_colour = image.format in ("PNG", "TIFF") and ";16" in str(getattr(image, "tile", ""))
    if image.format == "TIFF":
        image.load()  # Pillow's TIFF reader turns the picture itself, and then drops the tag
    if image.getexif().get(ORIENTATION, 1) != 1:
        image = ImageOps.exif_transpose(image) or image
    if unranged:
        image = Image.fromarray(_to_eight_bits(np.asarray(image).view(unranged), None))
    elif image.mode.startswith("I"):
        image = Image.fromarray(_to_eight_bits(np.asarray(image), bits))
    elif is_deep_colour:
        top_bits = np.asarray(image.convert("RGB"), np.uint16)
        image = Image.fromarray(_to_eight_bits(257 * top_bits, 16, is_cut=True))
    if image.mode == "P":
        image = image.convert("RGBA")
    return image if image.mode == "RGB" else image.convert("RGB")


def open_upright(path: str) -> Image.Image:
    """Return the file at `path`, as `upright_rgb` shows it. An error names the file.

    >>> open_upright(photo).size
    (64, 48)
    """
    with reading(path), Image.open(path) as image:
        return upright_rgb(image).copy()


def plain_jpeg(path: str) -> bytes:
    """Return the image at `path` as an upright grey or colour JPEG. Any other is encoded again.

    >>> encoded = plain_jpeg(photo)
    """
    with reading(path), open(path, "rb") as file:
        encoded = file.read()
        with Image.open(io.BytesIO(encoded)) as image:
            upright = image.getexif().get(ORIENTATION, 1) == 1
            whole = encoded.endswith(b"\xff\xd9")
            if image.format == "JPEG" and image.mode in ("L", "RGB") and upright and whole:
                return encoded
            again = io.BytesIO()
            upright_rgb(image).save(again, "JPEG", quality=100, subsampling=0)
    return again.getvalue()
