"""All the integers of a file parsed at once by NumPy arithmetic, eight digits to a 64-bit word.

It pays on large files of unsigned integers. Any other file goes to `fromstring`.
"""

import numpy as np

from loaderbench.contract import Data, Dialect, Loader, Settings

from . import fromstring
from ._files import TextFiles

DIGIT_MASKS = np.array([0x0F0F0F0F0F0F0F0F >> 8 * n << 8 * n for n in range(8, -1, -1)], np.uint64)
MERGES = [(10, 8, 0x00FF00FF00FF00FF), (100, 16, 0x0000FFFF0000FFFF), (10_000, 32, 0xFFFFFFFF)]


def parse(path: str, dialect: Dialect) -> np.ndarray:
    if dialect != Dialect(delimiter=dialect.delimiter):  # a header, floats or another encoding
        return fromstring.parse(path, dialect)
    with open(path, "rb") as file:
        padded = bytes(8) + file.read().rstrip() + b"\n"
    text = np.frombuffer(padded, np.uint8, offset=8)
    ends = np.flatnonzero((text < ord("0")) | (text > ord("9")))
    lengths = np.diff(ends, prepend=-1) - 1
    rows = np.count_nonzero(text == ord("\n"))
    # A sign or a padding space leaves a number of no digits.
    if lengths.min() < 1 or lengths.max() > 8 or (rows == 1 and b"\r" in padded):
        return fromstring.parse(path, dialect)
    # The eight bytes before each end, with all that precedes the number masked to zero.
    words = np.ndarray(len(text), "<u8", padded, strides=1)[ends]
    words &= DIGIT_MASKS[lengths]
    for factor, bits, mask in MERGES:  # neighbouring digits join into pairs, fours and eights
        words *= np.uint64((factor << bits) + 1)
        words >>= np.uint64(bits)
        words &= np.uint64(mask)
    return words.view(np.int64).reshape(rows, -1)


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse(*fromstring.CANNOT_READ)
    return settings.dataloader(TextFiles(data, parse))
