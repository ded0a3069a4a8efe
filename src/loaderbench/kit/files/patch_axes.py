"""This module decides which axes of a user's arrays a patch cuts, and how large the patch is."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from loaderbench.kit.files.errors import DataError, option
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.files.volume_search import Volume

USUAL_SIDES = {1: 4096, 2: 256, 3: 64}
"""This maps the number of long axes to the default side of a patch."""
MOST_CHANNELS = 4
"""An axis as short as this is taken whole, unless the patch gives every side."""


def spelled(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


def _example(room: Sequence[int]) -> str:
    sides = _whole_patch(room, None)
    return option(f"--set patch={'x'.join(map(str, sides))}", patch=sides)


def parse_patch(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}( *[xX×] *0*[1-9][0-9]{0,8})*", text):
        raise ValueError("write its sides like 64x64x64, or one side for all long axes")
    return tuple(map(int, re.findall(r"\d+", text)))


def _shared_axes(volume: Volume, sides: int) -> list[tuple[int, ...]]:
    """Return, for each array of `volume`, the axes that the image and the mask have in common."""
    image, mask = volume[0].shape, volume[-1].shape
    count = min(len(image), len(mask))
    if volume[0].format == "nifti":  # whose first three axes are space
        count = min(count, max(3, sides))
        if image[:count] == mask[:count]:
            return [tuple(range(count))] * len(volume)
    elif len(image) == len(mask):
        same = tuple(axis for axis in range(count) if image[axis] == mask[axis])
        if all(min(image[a], mask[a]) <= MOST_CHANNELS for a in range(count) if a not in same):
            return [same] * len(volume)
    else:
        longer, shorter = sorted([image, mask], key=len, reverse=True)
        fitting = {
            tuple(axis for axis in axes if longer[axis] > 1): axes
            for axes in itertools.combinations(range(len(longer)), count)
            if tuple(longer[axis] for axis in axes) == shorter
        }
        if len(fitting) == 1:
            return [*fitting.values(), tuple(range(count))][:: 1 if longer is image else -1]
    raise DataError(
        f"{volume[-1].place}: its shape of {spelled(mask)} does not line up in one way with the "
        f"{spelled(image)} of its image"
    )


def _whole_patch(room: Sequence[int], side: int | None) -> tuple[int, ...]:
    """Return a patch with a side for every axis of the shape `room`.

    The last three long axes are cut. Of long axes before them, such as time, it takes one entry.
    """
    cut = [axis for axis, size in enumerate(room) if size > MOST_CHANNELS][-3:]
    return tuple(
        (side or min(size, USUAL_SIDES[len(cut)]))
        if axis in cut
        else size
        if size <= MOST_CHANNELS
        else 1
        for axis, size in enumerate(room)
    )


def _require_alike(volumes: Sequence[Volume], patch: Sequence[int]) -> None:
    for volume in volumes:
        for stored, first in zip(volume, volumes[0], strict=True):
            if math.prod(stored.channel_shape) != math.prod(first.channel_shape):
                raise DataError(
                    f"{stored.place}: its shape of {spelled(stored.shape)} gives other channels "
                    f"than the {spelled(first.shape)} of {first.place}. An axis that the patch "
                    f"has no side for is read whole, so give a side for each axis of the array"
                )
            if len(patch) != len(stored.axes) or any(np.greater(patch, stored.extent)):
                raise DataError(
                    f"{stored.place}: the patch of {spelled(patch)} is larger than the array, "
                    f"which is {spelled(stored.shape)}. Choose one that fits, as in "
                    f"{_example(stored.extent)}"
                )


def with_axes(
    found: Sequence[Volume], options: ReadOptions
) -> tuple[tuple[Volume, ...], tuple[int, ...]]:
    """Return the volumes with the axes that are cut, and the patch's side along each of those."""
    sides, volumes = options.patch or (), []
    for volume in found:
        shared = _shared_axes(volume, len(sides))
        arrays = []
        for stored, axes in zip(volume, shared, strict=True):
            is_wide = stored.is_scaled or not np.can_cast(stored.dtype, np.float32)
            may_round = is_wide and not options.allow_rounding
            cut = axes[-len(sides) :] if len(sides) > 1 else axes
            arrays.append(replace(stored, axes=cut, may_round=may_round))
        volumes.append(tuple(arrays))
    first = volumes[0][0]
    if odd := next((one for one, *_ in volumes if len(one.axes) != len(first.axes)), None):
        raise DataError(
            f"{odd.place}: its shape of {spelled(odd.shape)} has other axes than the "
            f"{spelled(first.shape)} of {first.place}"
        )
    room = [min(sizes) for sizes in zip(*(image.extent for image, *_ in volumes), strict=True)]
    patch = sides if len(sides) > 1 else _whole_patch(room, sides[0] if sides else None)
    _require_alike(volumes, patch)
    return tuple(volumes), patch
