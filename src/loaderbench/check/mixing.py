"""This module measures how well an epoch's batches are mixed, against a full shuffle.

The measure is the design effect of survey sampling: the variance of a batch's mean, over that of
the mean of as many independent samples. A batch is worth its size, divided by that.
"""

import math

import numpy as np

LEAST_BATCHES = 4
NOISE = 4
"""A design effect counts as 1 within this many standard errors of a full shuffle's."""


def _of_places(places: np.ndarray, sizes: np.ndarray) -> float:
    spread = float(places.var())
    means = np.add.reduceat(places, np.cumsum(sizes) - sizes, dtype=np.float64) / sizes
    between = float((sizes * (means - places.mean()) ** 2).sum()) / (len(sizes) - 1)
    return between / spread if spread else 1


def _of_labels(labels: np.ndarray, sizes: np.ndarray) -> float:
    """Return the design effect of the labels as one-hot rows, summed over the classes."""
    totals = np.bincount(labels)
    same_by_chance = float((totals.astype(np.float64) ** 2).sum()) / len(labels)
    cells = np.repeat(np.arange(len(sizes)) * len(totals), sizes) + labels
    found, counts = np.unique(cells, return_counts=True)
    same = float((counts**2 / sizes[found // len(totals)]).sum())
    spread = 1 - same_by_chance / len(labels)
    return (same - same_by_chance) / (len(sizes) - 1) / spread if spread else 1


def of_batches(
    sizes: np.ndarray, places: np.ndarray | None, labels: np.ndarray | None
) -> float | None:
    """Return the share of a batch's size that it is worth in independent samples.

    It is the lower of the figures by each sample's place in the data and by its class, which is a
    number from 0. A full shuffle gives 1. None means that there is too little to go by.
    """
    sizes = sizes[sizes > 0]
    if len(sizes) < LEAST_BATCHES or sizes.max() < 2 or (places is None and labels is None):
        return None
    effect = max(
        1 if places is None else _of_places(places, sizes),
        1 if labels is None else _of_labels(labels, sizes),
    )
    is_noise = effect <= 1 + NOISE * math.sqrt(2 / (len(sizes) - 1))
    return 1.0 if is_noise else 1 / min(effect, float(sizes.max()))
