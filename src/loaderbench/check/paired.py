"""This module compares each sample's draws in one loader with its draws in the other."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from loaderbench.check.draws import Draws, centred, groups_of
from loaderbench.check.findings import Finding, Sides
from loaderbench.check.significance import SIGNIFICANT, PairedDraws, design_effect
from loaderbench.check.summaries import Summary

ONE_DRAW_A_BATCH = 4
"""A design effect above this shows that the samples of a batch share one draw."""


def _batch_effect(side: Draws, residuals: np.ndarray) -> np.ndarray:
    """Return how much the draws that a batch shares, as under mixup, inflate a test."""
    sizes = centred(np.abs(residuals), side.keys)
    return np.maximum(design_effect(residuals, side.batches), design_effect(sizes, side.batches))


def _mirroring(summary: Summary, before: np.ndarray, after: np.ndarray) -> str:
    """Say how the mirroring has changed, from each sample's mean of a summary that it turns."""
    size, other = float(np.abs(before).mean()), float(np.abs(after).mean())
    if other > 1.3 * size:
        return f"never or less often mirrored from {summary.mirror}"
    return f"more often mirrored from {summary.mirror}" if size > 1.3 * other else ""


def _add_handedness(comparison: Sides, keys: np.ndarray) -> None:
    """Add for each direction the mixture of summaries that best shows which way a sample faces."""
    both = np.concatenate([comparison.right.matrix, comparison.got.matrix])
    turned = defaultdict(list)
    for n, one in enumerate(comparison.columns):
        if one.mirror and comparison.spread[n] > comparison.noise[n]:
            turned[one.mirror].append(n)
    for direction, columns in turned.items():
        figures = np.zeros(len(both))
        for group in groups_of(keys):
            rows = both[group][:, columns]
            rows = np.tanh(rows / (np.abs(rows).mean(axis=0) + comparison.floor[columns]))
            figures[group] = rows @ np.linalg.eigh(rows.T @ rows)[1][:, -1]
        name = comparison.columns[columns[0]].field
        words = f"mirrored in another way from {direction}"
        comparison.add_column(Summary(name, "handedness", words, words, mirror=direction), figures)


def findings(comparison: Sides) -> Iterator[Finding]:
    right, got, keys = comparison.right, comparison.got, comparison.right.keys
    comparison.add_links(np.concatenate([keys, keys]))
    _add_handedness(comparison, np.concatenate([keys, keys]))
    groups = groups_of(keys)
    test, sizes = (PairedDraws(len(comparison.columns), comparison.noise) for _ in range(2))
    for group in groups:
        ours, theirs = right.matrix[group], got.matrix[group]
        middle = (ours + theirs).mean(axis=0) / 2
        test.add(ours, theirs)
        sizes.add(np.abs(ours - middle), np.abs(theirs - middle), with_energy=False)
    residuals = [centred(side.matrix, keys) for side in (right, got)]
    effects = [_batch_effect(*pair) for pair in zip((right, got), residuals, strict=True)]
    inflation = np.sqrt(np.maximum(*effects))
    before, after = (one.std(axis=0) for one in residuals)
    pooled = centred(np.concatenate([right.matrix, got.matrix]), np.concatenate([keys, keys]))
    error = pooled.std(axis=0) * np.sqrt(2 / max(1, len(keys) - len(groups) / 2))
    comparison.smallest = np.maximum(comparison.floor, SIGNIFICANT * error * inflation)
    yield from comparison.shifts(test.shift() / inflation, comparison.floor)

    energy = test.energy() / inflation
    means = [np.array([side.matrix[g].mean(axis=0) for g in groups]) for side in (right, got)]
    apart = np.abs(means[1] - means[0]).mean(axis=0)
    explained = np.abs(means[1] - means[0]).std(axis=0) < np.abs((means[1] - means[0]).mean(axis=0))
    varies_otherwise = np.abs(after - before) > 0.1 * np.maximum(before, after)
    for n in np.flatnonzero((energy > SIGNIFICANT) & (apart > comparison.floor) & ~explained):
        one = comparison.columns[n]
        if one.mirror and (words := _mirroring(one, means[0][:, n], means[1][:, n])):
            yield Finding(2 * energy[n], one, words)
        elif not varies_otherwise[n]:
            figures = f"a sample's {one.measure} is {apart[n]:.3g} off on average"
            words = one.lower if one.lower == one.higher else "different from sample to sample"
            yield Finding(energy[n] / 2, one, words, figures)
    z = np.maximum(energy, np.abs(sizes.shift()) / inflation)
    yield from comparison.variations(z * varies_otherwise, before, after)

    ours, theirs = (
        design_effect(r, s.batches) for r, s in zip(residuals, (right, got), strict=True)
    )
    if min(right.batches.max(), got.batches.max()) >= 16:
        is_shared = (theirs > ONE_DRAW_A_BATCH) & (ours < 1.5) & (before > comparison.floor)
        for n in np.flatnonzero(is_shared):
            words = "augmented with one draw for a whole batch"
            yield Finding(SIGNIFICANT * theirs[n], comparison.columns[n], words)
