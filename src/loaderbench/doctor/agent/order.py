"""This module detects an epoch that begins with the same indices as the one before."""

import sys
from typing import Any

from .batches import is_a, is_array, is_plain_tensor

COMPARED = 16


def listed(draw: Any) -> Any:
    """Return what a sampler gave for one batch as a sequence of indices."""
    if is_array(draw):
        return draw.reshape(-1)
    return draw if isinstance(draw, list | range) else [draw]


def _is_number(index: Any) -> bool:
    """Return whether an index is one number on the CPU.

    Reading one on a GPU would make the script wait for the GPU.
    """
    if is_plain_tensor(index):
        return bool(index.is_cpu and not index.ndim)
    return type(index) is int or is_a(index, "numpy", "integer")


class Openings:
    """This class keeps the first indices of one loader's epochs."""

    def __init__(self) -> None:
        self._last: list[int] = []
        self._current: list[int] | None = []
        """`_current` holds the running epoch's first indices, or None once compared."""

    def begin(self) -> None:
        self._current = []

    def add(self, indices: Any) -> None:
        if self._current is not None and len(self._current) < COMPARED:
            self._current += map(int, filter(_is_number, indices[:COMPARED]))

    def repeats(self) -> bool:
        """Return whether this epoch began with the last one's indices, at most once an epoch.

        Indices that only rise do not count, as they were never meant to be shuffled.
        """
        if self._current is None or len(self._current) < COMPARED:
            return False
        before, self._last, self._current = self._last, self._current[:COMPARED], None
        may_train = sys.modules["torch"].is_grad_enabled()
        return bool(may_train and self._last == before != sorted(before))
