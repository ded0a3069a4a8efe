"""Turning any Pillow image into the picture that a viewer would show."""

import numpy as np
from PIL import Image, ImageOps

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


def upright_rgb(image: Image.Image) -> Image.Image:
    """Apply the EXIF orientation, scale 16 bits to 8 where Pillow would clip, and drop alpha."""
    if image.format == "TIFF":
        image.load()  # Pillow's TIFF reader turns the picture itself, and then drops the tag
    if image.getexif().get(0x0112, 1) != 1:
        image = ImageOps.exif_transpose(image) or image
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode == "P":
        image = image.convert("RGBA")
    return image if image.mode == "RGB" else image.convert("RGB")
