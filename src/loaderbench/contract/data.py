"""A workload's input, and the batches that a strategy makes of it."""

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
"""The trait of tables that a fast parser might misread without an error."""


def dtypes_among(traits: Iterable[str]) -> list[str]:
    return [trait.removeprefix("dtype ") for trait in traits if trait.startswith("dtype ")]


@dataclass(frozen=True)
class WithFigures:
    """A loader that adds to its trial's figures. `figures` is called once the clock has stopped."""

    loader: Loader
    figures: Callable[[], dict[str, float]]

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.loader)


class Unsupported(Exception):
    """The strategy cannot run on this data or machine, so the case is skipped."""


@dataclass(frozen=True)
class Data:
    """A workload's input. Its files are only ever read."""

    paths: list[str]
    labels: np.ndarray
    shape: tuple[int, ...]
    """The shape of one sample of `x`."""
    scratch: Path
    """An empty folder on disk for converted copies. It is removed after the trial."""
    key: str | None = None
    """The member to read from npz files."""
    dialects: list[Dialect] = field(default_factory=list)
    """For text, one for each path."""
    traits: dict[str, str] = field(default_factory=dict)
    """Awkward properties found in the files, each with the name of one file that has it."""
    correct_baseline: bool = False
    """Whether the baseline should mend what it usually gets wrong, as most of these files need."""
    draw_period: int = 1
    """Where samples are drawn anew in each epoch, the draws must repeat after so many epochs."""

    def refuse(self, *traits: str) -> None:
        """Skip the case if any file has one of these traits."""
        for trait in traits:
            if trait in self.traits:
                raise Unsupported(f"{self.traits[trait]}: this strategy cannot read {trait}")
