"""This module notices when one of Python's own collections frees much memory, and names what went.

Objects in reference cycles, such as video containers that were never closed, pile up until then.
"""

import os
from collections import Counter
from collections.abc import Callable
from typing import Any

from . import census, schema
from .trend import LEAST_LEAK

OLDEST = 2
MOST_TRIES = 8


def _name(kind: type) -> str:
    return f"{(kind.__module__ or '').partition('.')[0]}'s {kind.__name__}"


class GarbageWatch:
    """After a collection has freed much, this watch counts the classes around the next ones."""

    def __init__(self, in_use: Callable[[], int], write: Callable[[schema.Record], None]) -> None:
        self._in_use, self._write, self._pid = in_use, write, os.getpid()
        self._before, self._most_freed, self._tries = 0, 0, MOST_TRIES
        self._kinds: Counter[type] = Counter()
        self._gone: list[tuple[type, int]] = []

    def __call__(self, phase: str, info: dict[str, Any]) -> None:
        if info["generation"] < OLDEST or os.getpid() != self._pid:
            return
        if phase == "start":
            is_counted = self._most_freed and self._tries and not self._gone
            self._kinds = census.count_closable() if is_counted else Counter()
            self._tries -= bool(is_counted)
            self._before = self._in_use()
        elif (freed := self._before - self._in_use()) >= LEAST_LEAK:
            is_news, self._most_freed = freed > self._most_freed, max(self._most_freed, freed)
            if self._kinds:
                self._gone, is_news = (self._kinds - census.count_closable()).most_common(1), True
            for kind, count in self._gone if is_news else ():
                self._write(schema.Garbage(self._most_freed, _name(kind), count))
