"""This module compares the draws of two loaders whose samples cannot be paired."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from loaderbench.check import significance
from loaderbench.check.draws import Draw, Draws, groups_of, numbered
from loaderbench.check.findings import NEGLIGIBLE, Finding, Sides
from loaderbench.check.significance import SIGNIFICANT, design_effect, two_means
from loaderbench.check.summaries import Summary

ALIKE_IN_A_BATCH = 4
"""Batches are far less mixed if the design effect grows this many times."""
WEIGHTINGS = 128
LEFT_CORRELATION = 1.15
"""Features that are unrelated over all draws are still a little related over one sample's."""


def _units(side: Draws, matrix: np.ndarray, places: np.ndarray, *, whole: bool) -> np.ndarray:
    """Return rows that are independent: the means of each whole epoch, or else of each sample."""
    if whole:
        owners = (side.draws[place].epoch for place in places)
    else:
        owners = (_identity(side.draws[place]) for place in places)  # type: ignore[misc]
    return np.array([matrix[places[group]].mean(axis=0) for group in groups_of(numbered(owners))])


def _identity(draw: Draw) -> object:
    return tuple(draw.sample.values()) if draw.key is None else draw.key


def _within_samples(side: Draws) -> np.ndarray:
    """Return for each sample with several draws how far one draw is from the next."""
    groups = groups_of(side.keys) if side.draws[0].key is not None else []
    rows = [np.abs(np.diff(side.matrix[g], axis=0)).mean(axis=0) for g in groups if len(g) > 1]
    return np.array(rows).reshape(len(rows), side.matrix.shape[1])


def _mirrored_otherwise(comparison: Sides) -> Iterator[Finding]:
    """Find a change of mirroring where no draw is known to belong to any sample.

    Over all the data, as many images tilt one way as the other. Over the few that look alike they
    do not, unless they are mirrored at random. So the tilt is weighted in many ways by the looks.
    """
    sides, columns = (comparison.right, comparison.got), comparison.columns
    both = np.concatenate([side.matrix for side in sides])
    both = (both - both.mean(axis=0)) / np.maximum(both.std(axis=0), comparison.floor + 1e-30)
    looks = both[:, [not one.mirror for one in columns]]
    count = min(WEIGHTINGS, len(sides[0].draws) // (sides[0].epochs.max() + 1) // 4)
    rng, zs = np.random.default_rng(0), defaultdict(list)
    for n, one in enumerate(columns):
        if one.mirror and count and comparison.spread[n] > comparison.noise[n]:
            phases = looks @ rng.standard_normal((looks.shape[1], count))
            weights = np.cos(phases / (phases.std(axis=0) + 1e-30) + rng.uniform(0, 7, count))
            features = _uncorrelated(np.tanh(2 * both[:, [n]]) * weights)
            parts = zip(sides, np.split(features, [len(sides[0].draws)]), strict=True)
            first, second = (_units(s, m, np.arange(len(m)), whole=True) for s, m in parts)
            each = two_means(first, second, np.full(first.shape[1], NEGLIGIBLE / 4))
            z = significance.z_of_chi_square((each**2).sum(), len(each)) / LEFT_CORRELATION
            zs[one.field, one.mirror].append(float(z))
    for (name, direction), own in zs.items():
        if max(*own, sum(own) / len(own) ** 0.5) > SIGNIFICANT:
            words = f"mirrored in another way from {direction}, or made from other samples"
            yield Finding(SIGNIFICANT, Summary(name, "tilt"), words)


def _uncorrelated(features: np.ndarray) -> np.ndarray:
    """Return mixtures of the columns that are uncorrelated, and have a spread of 1."""
    features = features - features.mean(axis=0)
    variances, vectors = np.linalg.eigh(features.T @ features / len(features))
    kept = variances > 1e-6 * variances.max()
    return np.asarray(features @ vectors[:, kept] / np.sqrt(variances[kept]))


def _alike_in_a_batch(comparison: Sides, ours: np.ndarray, theirs: np.ndarray) -> Iterator[Finding]:
    """Find batches whose samples are nearly the same. Buckets by size are alike by design."""
    varies, columns = comparison.spread > comparison.noise, comparison.columns
    is_alike = varies & (theirs > np.maximum(ALIKE_IN_A_BATCH, ALIKE_IN_A_BATCH * ours))
    are_sizes = np.array([one.measure.startswith(("length", "size")) for one in columns])
    if 2 * is_alike.sum() > varies.sum() and not (is_alike & are_sizes).any():
        words = "far more alike within a batch, which --tolerance order=inf admits"
        yield Finding(SIGNIFICANT, columns[int(np.argmax(is_alike))], words)


def findings(
    comparison: Sides, labels: list[str], *, whole: bool, slack: float
) -> Iterator[Finding]:
    """Yield the differences between two loaders whose samples cannot be paired.

    `slack` is the share of a summary's spread by which other parts of the data may differ.
    """
    sides = right, got = comparison.right, comparison.got
    comparison.add_links(np.zeros(len(right.draws) + len(got.draws), int))
    comparison.floor = np.maximum(comparison.floor, slack * comparison.spread)
    noise = comparison.floor / SIGNIFICANT

    def z_of(matrices: list[np.ndarray], places: list[np.ndarray]) -> np.ndarray:
        parts = zip(sides, matrices, places, strict=True)
        first, second = (_units(*part, whole=whole) for part in parts)
        return two_means(first, second, noise)

    matrices, every = [side.matrix for side in sides], [np.arange(len(s.draws)) for s in sides]
    effects = [design_effect(s.matrix - s.matrix.mean(axis=0), s.batches) for s in sides]
    inflation = 1 if whole else np.sqrt(np.maximum(*effects))
    units = [_units(*part, whole=whole) for part in zip(sides, matrices, every, strict=True)]
    error = np.sqrt(sum(rows.var(axis=0) / max(1, len(rows) - 1) for rows in units))
    least_t = significance.t_of_z(SIGNIFICANT, 2 * min(map(len, units)) - 2)
    comparison.smallest = least_t * np.hypot(error, noise) * inflation
    yield from comparison.shifts(z_of(matrices, every) / inflation, comparison.floor)

    middle = np.concatenate(matrices).mean(axis=0)
    sizes = [np.abs(matrix - middle) for matrix in matrices]
    z = np.abs(z_of(sizes, every)) / inflation
    yield from comparison.variations(z, sizes[0].mean(axis=0), sizes[1].mean(axis=0))

    before, after = map(_within_samples, sides)
    if whole and len(before) and len(after):
        z = np.abs(two_means(before, after, noise)) / np.sqrt(np.maximum(*effects))
        yield from comparison.variations(z, before.mean(axis=0), after.mean(axis=0))

    if comparison.requires_mixing:
        yield from _alike_in_a_batch(comparison, *effects)
    if whole:
        yield from _mirrored_otherwise(comparison)
    for label in labels:
        classes = numbered(draw.sample.get(label) for side in sides for draw in side.draws)
        own = np.split(classes, [len(right.draws)])
        members = ([np.flatnonzero(one == n) for one in own] for n in range(classes.max() + 1))
        least = 3 * max(map(len, units)) if whole else 8
        zs = [z_of(matrices, pair) for pair in members if min(map(len, pair)) >= least]
        z = significance.z_of_chi_square(np.square(zs).sum(axis=0), len(zs)) if zs else np.zeros(0)
        for n in np.flatnonzero(z > SIGNIFICANT):
            words = f'not that of its "{label}"'
            figures = f"the {comparison.columns[n].measure} of each class differs"
            yield Finding(z[n] / 2, comparison.columns[n], words, figures)
