"""This module holds both loaders' summaries, and puts their differences into words."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from loaderbench.check.distance import ROUNDING
from loaderbench.check.draws import Draws, centred
from loaderbench.check.order import ORDER
from loaderbench.check.significance import SIGNIFICANT
from loaderbench.check.summaries import Summariser, Summary

NEGLIGIBLE = 0.02
"""A difference below this share of a summary's spread over the data is put down to rounding.

It holds for pictures, which have few levels. For other fields, the share is a tenth of it.
"""
LINKS, LEAST_LINK = 4, 0.3
"""Of the summaries of two fields that move together, so many and so strong ones are followed."""


@dataclass(frozen=True)
class Finding:
    z: float
    summary: Summary
    words: str
    figures: str = ""


class Sides:
    """This class holds both loaders' summaries, and what counts as no difference in each."""

    def __init__(
        self,
        columns: list[Summary],
        sides: list[Draws],
        summariser: Summariser,
        tolerances: Mapping[str, float],
    ) -> None:
        self.columns, (self.right, self.got) = columns, sides
        sizes = np.abs(self.right.matrix).max(axis=0, initial=0)
        of_field = {one.field: 0.0 for one in columns}
        for one, size in zip(columns, sizes, strict=True):
            of_field[one.field] = max(of_field[one.field], size * one.in_values)
        rounding = [ROUNDING.get(summariser.fields[one.field].dtype, 0) for one in columns]
        scales = np.maximum(sizes, [of_field[one.field] if one.in_values else 0 for one in columns])
        self.noise = np.maximum(rounding, 1e-6) * scales
        self.spread = self.right.matrix.std(axis=0)
        allowed = [tolerances.get(one.field, 0) * one.in_values for one in columns]
        are_pictures = [summariser.fields[one.field].is_picture for one in columns]
        shares = np.where(are_pictures, NEGLIGIBLE, NEGLIGIBLE / 10)
        self.floor = np.maximum(self.noise + shares * self.spread, allowed)
        self.requires_mixing = tolerances.get(ORDER) != math.inf
        self.smallest = self.floor
        """A shift of each summary by this much would have shown."""

    def add_links(self, groups: np.ndarray) -> None:
        """Add the products of the summaries of two fields that move together from draw to draw.

        A flip moves an image and its boxes alike, and the product shows it if they come apart.
        """
        both = centred(np.concatenate([self.right.matrix, self.got.matrix]), groups)
        spread = both.std(axis=0)
        both = np.divide(both, spread, out=np.zeros_like(both), where=spread > self.noise)
        strength = np.abs(both.T @ both) / len(both)
        plain = [n for n, one in enumerate(self.columns) if not one.other]
        pairs = [
            (a, b)
            for a, b in itertools.combinations(plain, 2)
            if self.columns[a].field != self.columns[b].field and strength[a, b] > LEAST_LINK
        ]
        for a, b in sorted(pairs, key=lambda pair: -strength[pair])[:LINKS]:
            product = np.clip(both[:, a] * both[:, b], -4, 4)
            first, second = self.columns[a], self.columns[b]
            words = (f'{how} in step with "{first.field}"' for how in ("less", "more"))
            link = Summary(second.field, f"link to the {first.measure}", next(words), next(words))
            self.add_column(link._replace(other=first.field), product * np.sign(product.mean()))

    def add_column(self, summary: Summary, figures: np.ndarray) -> None:
        """Add a summary with a spread of about 1. The reference's figures come first."""
        self.columns = [*self.columns, summary]
        parts = np.split(figures, [len(self.right.matrix)])
        for side, part in zip((self.right, self.got), parts, strict=True):
            side.matrix = np.column_stack([side.matrix, part])
        self.noise, self.spread = np.append(self.noise, 1e-6), np.append(self.spread, 1)
        self.floor = np.append(self.floor, NEGLIGIBLE)

    def shifts(self, z: np.ndarray, least: np.ndarray) -> Iterator[Finding]:
        before, after = self.right.matrix.mean(axis=0), self.got.matrix.mean(axis=0)
        for n in np.flatnonzero((np.abs(z) > SIGNIFICANT) & (np.abs(after - before) > least)):
            one = self.columns[n]
            figures = f"its {one.measure} is {after[n]:.3g} in place of {before[n]:.3g}"
            yield Finding(abs(z[n]), one, one.higher if z[n] > 0 else one.lower, figures)

    def variations(self, z: np.ndarray, before: np.ndarray, after: np.ndarray) -> Iterator[Finding]:
        """Describe the summaries that vary by `after` on the contender's side, not by `before`."""
        for n in np.flatnonzero((z > SIGNIFICANT) & (np.abs(after - before) > self.floor)):
            one = self.columns[n]
            words = "less varied" if after[n] < before[n] else "more varied"
            figures = f"its {one.measure} varies by {after[n]:.3g} in place of {before[n]:.3g}"
            yield Finding(z[n], one, words, figures)

    def sensitivity(self, names: list[str]) -> str:
        parts = []
        levels = np.abs(self.right.matrix.mean(axis=0))
        for name in names[:3]:
            own = {o.measure: n for n, o in enumerate(self.columns) if o.field == name}
            measures = (m for m in own if m.startswith(("mean", "value", "length")))
            if measure := min(measures, key=lambda one: one == "length", default=None):
                parts.append(f'{self.smallest[own[measure]]:.2g} in the {measure} of "{name}"')
            if sharp := [n for m, n in own.items() if m.startswith("sharpness") and levels[n]]:
                share = min(self.smallest[n] / levels[n] for n in sharp)
                parts.append(f"{max(0.001, share):.1%} in its sharpness")
        count = min(len(self.right.draws), len(self.got.draws))
        return f"Over {count:,} draws, a shift of {', or of '.join(parts)} would have shown."


def plainness(finding: Finding) -> tuple[bool, bool, float]:
    """Rank a finding by how much it tells: a field's own come first, then the plainly worded."""
    return bool(finding.summary.other), finding.words in ("lower", "higher"), -finding.z


def complaint(findings: list[Finding], title: str) -> str:
    """Put the strongest findings into one sentence, each kind only once."""
    strongest: dict[tuple[str, str], Finding] = {}
    for finding in sorted(findings, key=plainness):
        strongest.setdefault((finding.summary.field, finding.words), finding)
    parts = [
        f'"{name}" is {words}' + (f" ({finding.figures})" if finding.figures else "")
        for (name, words), finding in list(strongest.items())[:2]
    ]
    return f"its draws have another distribution than {title}'s: {', and '.join(parts)}"
