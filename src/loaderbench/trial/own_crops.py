"""This module checks a library that draws its own crops, and so matches no reference.

Some of its samples are reduced to a coarse grid of colours, and the box of the photo that gives
each grid is searched for. That shows crops and flips of the right photo, at the right brightness.
It does not show whether the resize antialiases.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image

from loaderbench.common.errors import Wrong
from loaderbench.kit.images import open_upright

SEARCHED = 24
"""So many samples of the checked epoch are searched for."""
CELLS, PHOTO_SIDE = 7, 192
TRIES, ROUNDS, KEPT = 1500, 7, 15
MOST_ERROR = 4
"""The median sample may be off by this much of 255. A crop of another photo is off by about 30."""
CROPPED_AREA = 0.7
"""The usual recipe keeps less than this share of about three photos in four."""
LEAST_TO_JUDGE_DRAWS = 16


class Found(NamedTuple):
    error: float
    area: float
    flipped: bool


def coarse(picture: np.ndarray) -> np.ndarray:
    """Return the mean colours of a 3×H×W picture, as CELLS×CELLS×3."""
    planes = (Image.fromarray(np.ascontiguousarray(plane, np.float32)) for plane in picture)
    small = (plane.resize((CELLS, CELLS), Image.Resampling.BOX) for plane in planes)
    return np.dstack([np.asarray(plane) for plane in small])


def _grids(sums: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return what `coarse` gives for each of many boxes of a photo.

    A box is its top, left, bottom and right, as shares of the photo.
    """
    rows, columns = (
        (np.linspace(boxes[:, axis], boxes[:, axis + 2], CELLS + 1, axis=1) * PHOTO_SIDE)
        .round()
        .astype(int)
        for axis in (0, 1)
    )
    totals = np.diff(np.diff(sums[rows[:, :, None], columns[:, None, :]], axis=1), axis=2)
    return totals / np.maximum(1, np.diff(rows)[:, :, None] * np.diff(columns)[:, None])[..., None]


def locate(path: str, grid: np.ndarray) -> Found:
    """Find the photo's crop that best fits the grid, by a random search that narrows down."""
    photo = open_upright(path).resize((PHOTO_SIDE, PHOTO_SIDE), Image.Resampling.BOX)
    sums = np.pad(np.asarray(photo), [(1, 0), (1, 0), (0, 0)]).cumsum(0, np.float32).cumsum(1)
    random = np.random.default_rng(0)
    sides = random.uniform(0.2, 1, (TRIES, 2))
    corners = random.random((TRIES, 2)) * (1 - sides)
    boxes = np.hstack([corners, corners + sides])
    for number in range(ROUNDS):
        grids = _grids(sums, boxes)
        errors = np.stack([np.abs(grids - g).mean(axis=(1, 2, 3)) for g in (grid, grid[:, ::-1])])
        ranked = errors.min(axis=0).argsort()[:KEPT]
        best, of_best = boxes[ranked], errors[:, ranked[0]]
        nearby = best[:, None] + random.normal(0, 0.07 * 0.6**number, (KEPT, 20, 4))
        boxes = np.vstack([best, nearby.reshape(-1, 4).clip(0, 1)])
    top, left, bottom, right = best[0]
    return Found(float(of_best.min()), (bottom - top) * (right - left), bool(of_best.argmin()))


def judge(grids: dict[str, np.ndarray]) -> None:
    """Raise Wrong unless the grids, keyed by their photos' paths, show random crops and flips."""
    found = [locate(path, grid) for path, grid in grids.items()]
    if (error := np.median([one.error for one in found])) > MOST_ERROR:
        raise Wrong(f"samples are not crops of their photos: the nearest differ by {error:.3g}")
    if len(found) >= LEAST_TO_JUDGE_DRAWS:
        if np.quantile([one.area for one in found], 0.25) > CROPPED_AREA:
            raise Wrong("most samples show nearly the whole photo: they are not cropped at random")
        if len({one.flipped for one in found}) == 1:
            raise Wrong("the samples are not flipped at random")
