"""This module samples a user's volumes for `patches`, and says how well their chunks fit."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from loaderbench.common.units import MIB, show_ratio
from loaderbench.kit.codecs.chunk_grid import fitting_chunks, shape_of
from loaderbench.kit.files.errors import Ambiguous, DataError
from loaderbench.kit.files.patch_axes import spelled
from loaderbench.kit.files.volume_search import Volume
from loaderbench.kit.patches import Stored, read_blocks
from loaderbench.workloads import cache

MOST_BYTES = 384 * MIB
"""The sample takes at most this many bytes before compression.

Each trial of a converted copy writes this much.
"""
MOST_VOLUMES = 256
CLOSE_ENOUGH = 1.5


def nbytes(volumes: Sequence[Volume]) -> int:
    return sum(stored.nbytes for volume in volumes for stored in volume)


def _corner_of(volume: Volume, patch: Sequence[int]) -> Volume:
    """Return a corner of `volume` that fits in `MOST_BYTES`, as far as the patch allows.

    The volume is halved again and again, along the axis where that changes the reads least.
    """
    while nbytes([volume]) > MOST_BYTES:
        image = volume[0]
        units = [
            max(side, image.chunks[a]) if image.chunks else side
            for a, side in zip(image.axes, patch, strict=True)
        ]
        long = [n for n, unit in enumerate(units) if image.extent[n] >= 2 * unit]
        if not long:
            break
        slowest = long[-1 if image.format == "nifti" else 0]
        axis = max(long, key=lambda n: image.extent[n] / units[n]) if image.chunks else slowest
        extent = [size // 2 if n == axis else size for n, size in enumerate(image.extent)]
        volume = tuple(
            replace(one, shape=shape_of(one.region([0] * len(extent), extent))) for one in volume
        )
    return volume


def sample(
    volumes: Sequence[Volume],
    patch: Sequence[int],
    most: int,
    on_bad: Callable[[str, DataError], None],
) -> list[Volume]:
    """Return a seeded sample of at most `most` readable volumes.

    Each is read through, as only that shows a damaged chunk or a truncated .nii.gz file.
    """
    chosen: dict[int, Volume] = {}
    for number in np.random.default_rng(cache.SEED).permutation(len(volumes)).tolist():
        volume = _corner_of(volumes[number], patch)
        is_full = nbytes([*chosen.values(), volume]) > MOST_BYTES
        if chosen and (is_full or len(chosen) == min(most, MOST_VOLUMES)):
            break
        try:
            for stored in volume:
                for _ in read_blocks(stored):
                    pass
            chosen[number] = volume
        except Ambiguous:
            raise
        except DataError as error:
            on_bad(stored.path, error)
    return [chosen[number] for number in sorted(chosen)]


def _touched(stored: Stored, chunks: Sequence[int], patch: Sequence[int]) -> float:
    """Return the mean number of values in the chunks that a patch touches, per value of patch."""
    ratio, sides = 1.0, dict(zip(stored.axes, patch, strict=True))
    for axis, (size, chunk) in enumerate(zip(stored.shape, chunks, strict=True)):
        side = sides.get(axis, size)
        starts = np.arange(size - side + 1)
        ratio *= float(np.mean((starts + side - 1) // chunk - starts // chunk + 1)) * chunk / side
    return ratio


def chunk_advice(volumes: Sequence[Volume], patch: Sequence[int]) -> str:
    """Return advice on the chunk shape for `patch`, for the commonest layout of the images."""
    layouts = Counter((image.chunks, image.codec) for image, *_ in volumes)
    [(commonest, _)] = layouts.most_common(1)
    image = next(one for one, *_ in volumes if (one.chunks, one.codec) == commonest)
    better, ours = fitting_chunks(image, patch), f"patch of {spelled(patch)}"
    at_best = _touched(image, better, patch)
    writing = f"Write chunks={better}, with which that is {show_ratio(at_best)}."
    if not image.chunks and image.codec:
        times = max(1, math.prod(image.extent) / 2 / math.prod(patch))
        fit = (
            f"A .nii.gz file has no chunks, so a {ours} decompresses about half of the file, "
            f"which is {show_ratio(times)} its own bytes."
        )
        return f"{fit} {writing}" if at_best < times else fit
    if not image.chunks:
        return f"Your arrays have no chunks. If you compress them, write chunks={better}."
    ratio, verb = _touched(image, image.chunks, patch), "decompresses" if image.codec else "reads"
    fit = (
        f"Your chunks are {spelled(image.chunks)}{image.codec and f' with {image.codec}'}, so a "
        f"{ours} {verb} {show_ratio(ratio)} its own bytes."
    )
    if ratio > CLOSE_ENOUGH * at_best:
        return f"{fit} {writing}"
    if ratio <= at_best:
        return f"{fit} Keep them."
    return f"{fit} Another shape would save little: chunks={better} gives {show_ratio(at_best)}."
