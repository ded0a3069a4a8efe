"""These helpers describe the suite's files as the kit's `find_` functions would."""

import numpy as np

from loaderbench.contract import Data
from loaderbench.contract.data import IRREGULAR, dtypes_among
from loaderbench.kit.codecs.array_files import declared, storage_dtype
from loaderbench.kit.tables.folder import TableLayout


def dtype_of(data: Data) -> np.dtype:
    return storage_dtype(dtypes_among(data.traits) or [declared(data.paths[0], data.key)[1]])


def layout_of(data: Data) -> TableLayout:
    pairs = zip(data.paths, data.dialects, strict=True)
    return TableLayout(data.shape, known={path: (dialect, None) for path, dialect in pairs})


BEYOND_DALI = tuple(
    f"{kind} files"
    for kind in ("AVIF", "DDS", "DIB", "GIF", "ICO", "PCX", "PSD", "QOI", "SGI", "TGA")
)
"""Pillow reads these images, and DALI does not."""
UNPLAIN_NUMBERS = (
    "decimal commas",
    "empty cells",
    "quoted cells",
    "thousands separators",
    "typographic characters",
    IRREGULAR,
)
"""A recipe reads files with these traits by its slow path, which says nothing of its parser."""
