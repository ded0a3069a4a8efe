"""These types describe a workload's input, and the batches that a strategy makes of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loaderbench.kit.tables.dialect import Dialect

if TYPE_CHECKING:
    import numpy as np
    import torch

Sample = tuple[Any, Any, int]
Batch = tuple["torch.Tensor", "torch.Tensor", "torch.Tensor"]
Loader = Iterable[Batch]
IRREGULAR = "footers, comments, formatted numbers or columns in another order"
"""This trait marks tables that a fast parser might misread without an error."""


def dtypes_among(traits: Iterable[str]) -> list[str]:
    return [trait.removeprefix("dtype ") for trait in traits if trait.startswith("dtype ")]


@dataclass(frozen=True)
class WithFigures:
    """This loader adds figures to its trial. `figures` is called once the clock has stopped."""

    loader: Loader
    figures: Callable[[], dict[str, float]]

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.loader)


class Unsupported(Exception):
    """The strategy cannot run on this data or machine, so the case is skipped."""


@dataclass(frozen=True)
class Data:
    """`Data` is a workload's input. Its files are only ever read."""

    paths: list[str]
    labels: np.ndarray
    shape: tuple[int, ...]
    """One sample of `x` has this shape."""
    scratch: Path
    """This empty folder on disk is for converted copies. It is removed after the trial."""
    key: str | None = None
    """This key names the member to read from npz files."""
    dialects: list[Dialect] = field(default_factory=list)
    """Text files have one dialect for each path."""
    traits: dict[str, str] = field(default_factory=dict)
    """This maps each awkward property of the files to the name of one file that has it."""
    correct_baseline: bool = False
    """If true, the baseline mends what it usually gets wrong, as most of these files need."""
    draw_period: int = 1
    """Where samples are drawn anew in each epoch, the draws must repeat after this many epochs."""

    def refuse(self, *traits: str) -> None:
        """Skip the case if any file has one of these traits."""
        for trait in traits:
            if trait in self.traits:
                raise Unsupported(f"{self.traits[trait]}: this strategy cannot read {trait}")
