"""This module works out which chunks a box touches, and which shape of chunk suits a patch."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from loaderbench.kit.codecs.volume_files import Region, StoredArray

LEAST_VALUES, MOST_VALUES = 2**12, 2**18
"""A chunk should hold this many values. A smaller one costs more to find than to decompress."""
BLOCK_BYTES = 2**27
Place = tuple[int, ...]


def fitting_chunks(stored: StoredArray, patch: Sequence[int], parts: int = 2) -> tuple[int, ...]:
    """Return a chunk shape that divides each side of `patch` into `parts`, with all channels."""
    sides, channels = [-(-side // parts) for side in patch], math.prod(stored.channel_shape)
    while channels * math.prod(sides) > MOST_VALUES and max(sides) > 1:
        sides[sides.index(max(sides))] = -(-max(sides) // 2)
    while channels * math.prod(sides) < LEAST_VALUES:
        can_grow = [n for n, side in enumerate(sides) if patch[n] > 1 and side < stored.extent[n]]
        if not can_grow:
            break
        sides[min(reversed(can_grow), key=sides.__getitem__)] *= 2
    return shape_of(stored.region([0] * len(sides), sides))


def gathered(stored: StoredArray, count: int) -> tuple[int, ...]:
    """Return the shape of a shard that holds about `count` chunks."""
    across = round(count ** (1 / len(stored.axes)))
    pairs = zip(stored.shape, stored.chunks, strict=True)
    return tuple(side * min(across, -(-size // side)) for size, side in pairs)


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in region)


def places(region: Region, chunks: Sequence[int]) -> Iterator[Place]:
    """Yield the first position of each chunk that the region touches."""
    pairs = zip(region, chunks, strict=True)
    return itertools.product(*(range(s.start // side * side, s.stop, side) for s, side in pairs))


def blocks(stored: StoredArray, unit: Sequence[int]) -> Iterator[Region]:
    """Yield regions that cover the array, hold whole blocks of shape `unit`, and fit in RAM."""
    counts = [-(-size // side) for size, side in zip(stored.shape, unit, strict=True)]
    slowest_first = range(len(counts))[:: -1 if stored.format == "nifti" else 1]
    for axis in slowest_first:
        size = math.prod(counts) * math.prod(unit) * np.dtype(stored.dtype).itemsize
        counts[axis] = max(1, min(counts[axis], counts[axis] * BLOCK_BYTES // size))
    sides = [count * side for count, side in zip(counts, unit, strict=True)]
    for place in places(tuple(slice(0, size) for size in stored.shape), sides):
        spans = zip(place, sides, stored.shape, strict=True)
        yield tuple(slice(start, min(start + side, size)) for start, side, size in spans)
