"""What a strategy is given, and what it must give back.

A strategy is a module with one function, `loader(data, settings)`. It returns something that can
be iterated once per epoch, and yields `(x, label, index)` tensors: `x` is float32 with the shape
`(batch, *data.shape)`, and the other two are int64 on the host. Each epoch holds every sample
once, in a new random order. This module imports torch only when a loader is built.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import numpy as np
    import torch

Sample = tuple[Any, Any, int]
Batch = tuple["torch.Tensor", "torch.Tensor", "torch.Tensor"]
Loader = Iterable[Batch]


class Unsupported(Exception):
    """The strategy cannot run on this data or machine, so the case is skipped."""


@dataclass(frozen=True)
class Settings:
    """Everything about a case but its strategy."""

    workers: int = 0
    """Worker processes, or threads for a loader that has no processes."""
    start_method: Literal["fork", "spawn", "forkserver"] = (
        "fork" if sys.platform == "linux" else "spawn"
    )
    preload: bool = False
    """Whether the fork server imports torch and the strategy before it forks."""
    persistent: bool = True
    prefetch: int = 2
    pin: bool = False
    device: Literal["cpu", "cuda"] = "cpu"
    hw_decoder_load: float | None = None
    """DALI's share of JPEGs for the GPU's hardware decoder. None is DALI's default."""
    step_ms: float = 0
    """Work that the consumer does on the device for each batch."""
    cache: Literal["warm", "cold"] = "warm"
    epochs: int = 1
    """The least number of timed epochs."""
    freeze: bool = True
    """Whether `gc.freeze()` runs before the workers start. docs/method.md says why."""
    meter: bool = True
    """Whether memory is polled while the clock runs."""
    variant: str = ""
    """Which of the workload's data sets, such as small or large files."""
    batch_size: int = 0
    """In a grid, 0 stands for the workload's own choice. So it does for `items`."""
    items: int = 0
    cv_threads: bool = True
    """Whether OpenCV keeps its own pool of threads. Only the multimodal strategies read it."""
    ranks: int = 1
    """Processes that torchrun starts on each node, for a strategy that is DISTRIBUTED."""
    nodes: int = 1

    def dataloader(self, dataset: Any, **overrides: Any) -> Loader:
        """A shuffling `torch.utils.data.DataLoader` with these settings."""
        from torch.utils.data import DataLoader

        options: dict[str, Any] = {"batch_size": self.batch_size, "shuffle": True}
        if self.workers:
            options |= {
                "multiprocessing_context": self.start_method,
                "persistent_workers": self.persistent,
                "prefetch_factor": self.prefetch,
            }
        options |= {"num_workers": self.workers, "pin_memory": self.pin}
        return DataLoader(dataset, **(options | overrides))


@dataclass(frozen=True)
class Dialect:
    """How one text file spells its numbers."""

    encoding: str = "utf-8"
    delimiter: str | None = ","
    """None means any run of white space."""
    decimal: str = "."
    skip_rows: int = 0
    dtype: str = "int64"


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

    def refuse(self, *traits: str) -> None:
        """Skip the case if any file has one of these traits."""
        for trait in traits:
            if trait in self.traits:
                raise Unsupported(f"{self.traits[trait]}: this strategy cannot read {trait}")


@dataclass(frozen=True)
class Epochs:
    """Make a loader of a generator function, which is called once for each epoch."""

    epoch: Callable[[], Iterator[Batch]]

    def __iter__(self) -> Iterator[Batch]:
        return self.epoch()
