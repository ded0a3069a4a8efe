"""Whether an epoch begins with the indices with which the last one began."""

import sys
from typing import Any

from .batches import is_a, is_array, is_plain_tensor

COMPARED = 16


def listed(draw: Any) -> Any:
    """What a sampler gave for one batch, as a sequence of indices."""
    if is_array(draw):
        return draw.reshape(-1)
    return draw if isinstance(draw, list | range) else [draw]


def _is_number(index: Any) -> bool:
    """Reading one on a GPU would make the script wait for that."""
    if is_plain_tensor(index):
        return bool(index.is_cpu and not index.ndim)
    return type(index) is int or is_a(index, "numpy", "integer")


class Openings:
    """The first indices of one loader's epochs."""

    def __init__(self) -> None:
        self._last: list[int] = []
        self._current: list[int] | None = []
        """None once it has been compared."""

    def begin(self) -> None:
        self._current = []

    def add(self, indices: Any) -> None:
        if self._current is not None and len(self._current) < COMPARED:
            self._current += map(int, filter(_is_number, indices[:COMPARED]))

    def repeats(self) -> bool:
        """At most once an epoch. Indices that only rise were never meant to be shuffled."""
        if self._current is None or len(self._current) < COMPARED:
            return False
        before, self._last, self._current = self._last, self._current[:COMPARED], None
        may_train = sys.modules["torch"].is_grad_enabled()
        return bool(may_train and self._last == before != sorted(before))
