"""This module draws a contender's wrong images below the reference's."""

import io

import numpy as np
from PIL import Image

from loaderbench.check.distance import Comparer
from loaderbench.check.record import Sample
from loaderbench.check.summaries import Field

SIDE, MARGIN, MOST_PAIRS = 192, 4, 4


def _tile(field: Field, array: np.ndarray, low: float, high: float) -> Image.Image:
    planes = field.channels_first(array.real[None])[0]
    while planes.ndim > 3:  # a volume or a clip is shown by its middle slice
        planes = planes[:, planes.shape[1] // 2]
    planes = planes[:3] if len(planes) >= 3 else planes[:1].repeat(3, axis=0)
    levels = np.nan_to_num((planes.astype(float) - low) / (high - low or 1))
    pixels = np.moveaxis(np.clip(levels * 255, 0, 255).round().astype(np.uint8), 0, -1)
    scale = SIDE / max(pixels.shape[:2])
    size = max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale))
    return Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST)


def side_by_side(comparer: Comparer, field: Field, pairs: list[tuple[Sample, Sample]]) -> bytes:
    """Return a PNG with a row for each loader, both on the reference's scale, or b'' if none."""
    arrays = [
        (comparer.reference.array(a.get(field.name)), comparer.contender.array(b.get(field.name)))
        for a, b in pairs[:MOST_PAIRS]
    ]
    kept = [(a, b) for a, b in arrays if a is not None and b is not None and a.size and b.size]
    if not (field.is_picture and kept):
        return b""
    low, high, _ = comparer.extent(field.name)
    step = SIDE + MARGIN
    sheet = Image.new("RGB", (len(kept) * step - MARGIN, 2 * step - MARGIN), "white")
    for column, pair in enumerate(kept):
        for row, array in enumerate(pair):
            sheet.paste(_tile(field, array, low, high), (column * step, row * step))
    png = io.BytesIO()
    sheet.save(png, "PNG")
    return png.getvalue()
