"""This module gives ratios between cases timed in slices, with the machine's drift taken out.

A trial's log speed is fitted as the sum of a term for its case and a term for the group with
which it took turns. Two cases that never met can then still be compared, through the cases
that met both.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from loaderbench.report.stats import (
    LEAST_DEGREES,
    LEAST_NOISE,
    NORMAL_BOUND,
    Estimate,
    student_bound,
)

ASSUMED_PAIRED_NOISE = 0.07
"""This spread is assumed where too few repeats can measure it. docs/method.md checks it."""

SpeedsByGroup = Mapping[str, float]


class PairedNoise:
    """This class estimates the noise that is left between cases once the drift has cancelled."""

    def __init__(self, cases: Iterable[SpeedsByGroup], wider: "PairedNoise | None" = None) -> None:
        """`wider` takes in more cases, and gives the spread if these are too few to measure it."""
        self._cases = [case for case in cases if case]
        groups = list(dict.fromkeys(group for case in self._cases for group in case))
        trials = [(number, group) for number, case in enumerate(self._cases) for group in case]
        self._logs = np.log([self._cases[number][group] for number, group in trials])
        self._design = np.zeros((len(trials), len(self._cases) + len(groups)))
        for row, (number, group) in zip(self._design, trials, strict=True):
            row[[number, len(self._cases) + groups.index(group)]] = 1
        self._solver = np.linalg.pinv(self._design, 1e-8)

        leftover = np.eye(len(trials)) - self._design @ self._solver
        squares, freedom = (leftover @ self._logs) ** 2, leftover.diagonal()
        degrees = round(freedom.sum())
        self._variance, self.quantile = ASSUMED_PAIRED_NOISE**2, NORMAL_BOUND
        self.measured: bool = degrees >= LEAST_DEGREES or bool(wider and wider.measured)
        if degrees >= LEAST_DEGREES:
            self._variance = max(squares.sum() / degrees, LEAST_NOISE**2)
            self.quantile = student_bound(degrees)
        elif wider:
            self._variance, self.quantile = wider._variance, wider.quantile

        # A case that is noisier than the pool answers for its own noise.
        of_case = self._design[:, : len(self._cases)]
        own = (squares @ of_case) / np.maximum(freedom @ of_case, 1)
        self._trial_variances = np.maximum(of_case @ own, self._variance)

    def ratio(self, top: SpeedsByGroup, bottom: SpeedsByGroup) -> Estimate | None:
        """Return the speed of `top` over `bottom`, or None unless a chain of groups joins them."""
        if not top or not bottom:
            return None
        contrast = np.zeros(self._design.shape[1])
        contrast[self._cases.index(top)] += 1
        contrast[self._cases.index(bottom)] -= 1
        weights = contrast @ self._solver
        if np.abs(weights @ self._design - contrast).max() > 1e-6:
            return None
        value = math.exp(weights @ self._logs)
        margin = math.exp(self.quantile * math.sqrt(weights**2 @ self._trial_variances))
        return Estimate(value, value / margin, value * margin)
