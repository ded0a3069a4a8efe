"""These random draws depend on the sample and the epoch, and not on the worker or thread."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

Key = tuple[int, int]
"""A key is a sample's index, and its seed for this epoch."""
Box = tuple[int, int, int, int]
"""A box is the top, left, height and width of a crop, in the upright picture."""
CROP_AREAS, CROP_ASPECTS, CROP_ATTEMPTS = (0.08, 1.0), (3 / 4, 4 / 3), 10


def sample_seed(epoch: int, index: int, seed: int = 0) -> int:
    return (seed << 64) + (epoch << 40) + index


class SeededSampler:
    """This sampler yields `(index, seed)` for each index of `sampler`, as a Dataset's key.

    Each pass is the next epoch, unless `set_epoch` says otherwise. Give `seed` another value for
    other draws.

    >>> [(index, seed)] = SeededSampler([5])
    """

    def __init__(self, sampler: Any, seed: int = 0) -> None:
        self.sampler, self.seed, self.epoch = sampler, seed, 0

    def __len__(self) -> int:
        return len(self.sampler)

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[Key]:
        epoch = self.epoch
        self.epoch += 1
        if hasattr(self.sampler, "set_epoch"):
            self.sampler.set_epoch(epoch)
        for index in self.sampler:
            yield index, sample_seed(epoch, index, self.seed)


def drawn_box(
    height: int,
    width: int,
    area_and_aspect: Callable[[], tuple[float, float]],
    offset: Callable[[int], int],
    aspects: Sequence[float] = CROP_ASPECTS,
) -> Box:
    """Draw a box by the rule of torchvision's `RandomResizedCrop`, with any source of randomness.

    The area is a share of the picture, and `offset(room)` lies from 0 to `room`.
    """
    for _ in range(CROP_ATTEMPTS):
        share, aspect = area_and_aspect()
        area = height * width * share
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < rows <= height and 0 < columns <= width:
            return offset(height - rows), offset(width - columns), rows, columns
    rows = max(1, min(height, round(width / min(aspects))))
    columns = max(1, min(width, round(height * max(aspects))))
    return (height - rows) // 2, (width - columns) // 2, rows, columns


def training_crop(seed: int, height: int, width: int) -> Box:
    """Return the `RandomResizedCrop` box for this `seed`, in a picture of `height` and `width`.

    >>> top, left, height, width = training_crop(7, 375, 500)
    """
    rng = random.Random(2 * seed)

    def area_and_aspect() -> tuple[float, float]:
        return rng.uniform(*CROP_AREAS), math.exp(rng.uniform(*map(math.log, CROP_ASPECTS)))

    return drawn_box(height, width, area_and_aspect, lambda room: rng.randint(0, room))


def is_flipped(seed: int) -> bool:
    """Return whether to flip a sample, which holds for half of all seeds, whatever their crops.

    >>> 400 < sum(map(is_flipped, range(1000))) < 600
    True
    """
    return random.Random(2 * seed + 1).random() < 0.5


def window_start(seed: int, length: int, window: int) -> int:
    """Return where a `window` of a recording of this `length` begins, for this `seed`.

    >>> window_start(7, length=100, window=100)
    0
    """
    return random.Random(seed).randint(0, max(0, length - window))
