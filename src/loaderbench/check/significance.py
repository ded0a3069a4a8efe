"""These are the check's statistical tests. Each gives a z for every column of its input."""

import math

import numpy as np

SIGNIFICANT = 4.75
"""Chance passes this z twice in a million tests, and one check makes a few hundred."""


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def z_of_chi_square(value: np.ndarray | float, freedom: np.ndarray | float) -> np.ndarray:
    """Convert a chi-square to a z, by Wilson and Hilferty's cube root."""
    freedom = np.maximum(freedom, 1)
    return np.asarray((np.cbrt(value / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom))


def z_of_t(t: np.ndarray, freedom: float) -> np.ndarray:
    """Convert Student's t to a z, by Wallace's bound, which errs toward a smaller z."""
    return np.asarray(
        np.sign(t) * np.sqrt(max(0, freedom - 0.5) * np.log1p(t**2 / max(1, freedom)))
    )


def _u_centred(matrices: np.ndarray) -> np.ndarray:
    """Remove from distance matrices all that stays the same when the draws are permuted."""
    count = matrices.shape[-1]
    matrices = matrices * (1 - np.eye(count))
    sums = matrices.sum(axis=-1, keepdims=True)
    total = sums.sum(axis=-2, keepdims=True) / ((count - 1) * (count - 2))
    centred = matrices - (sums + sums.swapaxes(-1, -2)) / (count - 2) + total
    return np.asarray(centred * (1 - np.eye(count)))


class PairedDraws:
    """This test takes several draws of each sample from each loader.

    If the loaders are alike, any split of a sample's draws into two halves is as likely as the real
    one. The shift is the difference of the halves' means. The energy is how much further a draw
    is from the other half than from its own. Each is scaled by its spread over all splits.
    """

    def __init__(self, columns: int, noise: np.ndarray) -> None:
        self._noise = noise
        self._shift, self._energy = np.zeros(columns), np.zeros(columns)
        self._shift_count, self._energy_count = np.zeros(columns), np.zeros(columns)

    def add(
        self, reference: np.ndarray, contender: np.ndarray, *, with_energy: bool = True
    ) -> None:
        """Add one sample, with as many rows of draws from each loader."""
        half = len(reference)
        both = np.concatenate([reference, contender])
        varies = np.ptp(both, axis=0) > self._noise
        spread = both.std(axis=0, ddof=1) * math.sqrt(2 / half) * varies
        self._shift += _ratio(contender.mean(axis=0) - reference.mean(axis=0), spread)
        self._shift_count += varies
        if half < 2 or not with_energy:
            return
        signs = np.repeat([1.0, -1.0], half)
        split = _u_centred(-np.outer(signs, signs))
        distances = _u_centred(np.abs(both.T[:, :, None] - both.T[:, None, :]))
        size = np.sqrt((distances**2).sum(axis=(1, 2)))
        varies &= size > 1e-6 * np.ptp(both, axis=0)
        scale = math.sqrt(2 * (split**2).sum() / (2 * half * (2 * half - 3)))
        self._energy += _ratio((distances * split).sum(axis=(1, 2)), size * scale * varies)
        self._energy_count += varies

    def shift(self) -> np.ndarray:
        return _ratio(self._shift, np.sqrt(self._shift_count))

    def energy(self) -> np.ndarray:
        """Return the energy's z. One sample's energy is at most as skewed as a chi-square."""
        count = self._energy_count
        z = z_of_chi_square(np.maximum(0, count + math.sqrt(2) * self._energy), count)
        return np.where(count > 0, z, 0)


def design_effect(residuals: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return how many times the variance of a sum grows because a cluster's draws go together."""
    sums = np.zeros((int(clusters.max(initial=0)) + 1, residuals.shape[1]))
    np.add.at(sums, clusters, residuals)
    return np.maximum(1, _ratio((sums**2).sum(axis=0), (residuals**2).sum(axis=0)))


def two_means(first: np.ndarray, second: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Test whether two sets of independent rows have the same mean, by Welch's t."""
    if min(len(first), len(second)) < 2:
        return np.zeros(first.shape[1])
    variance = sum(rows.var(axis=0, ddof=1) / len(rows) for rows in (first, second))
    t = _ratio(second.mean(axis=0) - first.mean(axis=0), np.sqrt(variance + noise**2))
    return z_of_t(t, 2 * min(len(first), len(second)) - 2)


def _ranks(matrix: np.ndarray, classes: np.ndarray | None = None) -> np.ndarray:
    """Return each column's ranks among the rows of the same class, centred on 0."""
    signs = np.sign(matrix[:, None] - matrix[None])
    if classes is not None:
        signs *= (classes[:, None] == classes[None])[..., None]
    return np.asarray(signs.sum(axis=1))


def rank_correlation(first: np.ndarray, second: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the z of Spearman's correlation between many rows, within each of their classes."""
    a, b = _ranks(first, classes), _ranks(second, classes)
    return _ratio((a * b).sum(axis=0), np.sqrt((a**2 * b**2).sum(axis=0)))


def close_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the z of Spearman's correlation between a few rows, which have few ties."""
    a, b, freedom = _ranks(first), _ranks(second), len(first) - 2
    rho = _ratio((a * b).sum(axis=0), np.sqrt((a**2).sum(axis=0) * (b**2).sum(axis=0)))
    return z_of_t(rho * np.sqrt(freedom / np.maximum(1e-9, 1 - rho**2)), freedom)


def t_of_z(z: float, freedom: float) -> float:
    """Return the t that `z_of_t` turns into this z."""
    return math.sqrt(max(1, freedom) * math.expm1(min(50, z**2 / max(0.5, freedom - 0.5))))
