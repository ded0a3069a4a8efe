"""This module briefly traces a growing process's allocations, to see what grows and where."""

import ctypes
import gc
import sys
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from . import census, schema
from .trend import LEAST_LEAK, TRACED_AFTER_S, steady_rate

TRACE_S = 1
FRAMES = 24
LATEST_READINGS = 8
FORK = "popen_fork.py"
MANY_BLOCKS = 2**18
"""If tracemalloc itself takes more bytes than this, it slows the script many times over."""
Place = tuple[str, int]


def _live_tensor_bytes() -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in census.host_tensors())


def _users_place(innermost_first: Iterable[Place]) -> Place | None:
    """Return the innermost file and line of the user's code in a stack, or None.

    A forked process still has its parent's frames, which are skipped as they do not run in it.
    """
    own = takewhile(lambda place: not place[0].endswith(FORK), innermost_first)
    return next((place for place in own if census.is_users(place[0])), None)


def _stack_of(value: Any) -> list[Place]:
    if frames := tracemalloc.get_object_traceback(value):
        return [(frame.filename, frame.lineno) for frame in reversed(frames)]
    if sys.version_info[:2] != (3, 11):
        return []
    # There it overlooks the 32 bytes before an instance of a class, such as a tensor.
    look_up = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_uint, ctypes.c_size_t)
    return list(look_up(("_PyTraceMalloc_GetTraceback", ctypes.pythonapi))(0, id(value) - 32) or ())


def newest_made_at(items: Any) -> str:
    """Return the user's line that made the newest item, or '' if it was made outside a trace."""
    place = tracemalloc.is_tracing() and _users_place(_stack_of(next(reversed(items))))
    return census.line_at(*place) if place else ""


def _bytes_by_line(snapshot: Any) -> Counter[Place]:
    """Sum a snapshot's allocated bytes by the user's line that made them.

    This reads the raw traces, as `statistics()` takes seconds for what a busy script allocates.
    """
    by_stack, found = Counter[tuple[Place, ...]](), Counter[Place]()
    for _, size, stack, _ in snapshot.traces._traces:
        by_stack[stack] += size
    for stack, size in by_stack.items():
        if place := _users_place(stack):
            found[place] += size
    return found


def _top(sizes: Counter[Place]) -> str:
    return next((census.line_at(*place) for place, _ in sizes.most_common(1)), "")


@dataclass
class _Start:
    time: float
    anonymous: int
    tensors: int
    rate: float


class Tracer:
    """A tracer runs tracemalloc, which is slow, for moments and only in a growing process.

    Where known containers explain the growth, one tick is enough to see where their items are made.
    """

    def __init__(self, anonymous: Callable[[], int]) -> None:
        self._anonymous, self._started = anonymous, time.time()
        self._held: list[tuple[float, float]] = []
        self._unexplained: list[tuple[float, float]] = []
        self._start: _Start | None = None
        self._glimpse_ends = self._next = 0.0
        self.wants_a_line = False
        """`wants_a_line` is true while a suspect container grows from a line not yet known."""
        self.no_full_trace_before = 0.0

    def step(self, anonymous: int, in_containers: float) -> schema.Trace | None:
        now, start = time.time(), self._start
        self._held.append((now, in_containers))
        self._unexplained.append((now, anonymous - in_containers))
        if self._glimpse_ends:
            if now > self._glimpse_ends:
                self._glimpse_ends = 0
                tracemalloc.stop()
        elif start:
            seconds, grown = now - start.time, anonymous - start.anonymous
            is_slowed = grown < start.rate * seconds / 4
            if seconds >= TRACE_S or (
                is_slowed and tracemalloc.get_tracemalloc_memory() > MANY_BLOCKS
            ):
                self._start = None
                return self._finish(grown, start)
        elif now > self._next and not tracemalloc.is_tracing():
            self._start_if_growing(now)
        return None

    def _start_if_growing(self, now: float) -> None:
        rate = steady_rate(self._unexplained, LEAST_LEAK / 2, TRACED_AFTER_S)
        if rate and now > self.no_full_trace_before:
            tensors = _live_tensor_bytes()
            self._start = _Start(time.time(), self._anonymous(), tensors, rate)
        elif self.wants_a_line or steady_rate(self._held, LEAST_LEAK / 2, TRACED_AFTER_S):
            self._glimpse_ends = now + TRACE_S * self.wants_a_line
        if self._start or self._glimpse_ends:
            self._next = now + 2 * (now - self._started) + TRACE_S
            tracemalloc.start(FRAMES)

    def _lasting(self, rate: float) -> int:
        """Estimate the memory without a step's temporaries, which can go during a collection."""
        now = time.time()
        latest = zip(
            self._held[-LATEST_READINGS:], self._unexplained[-LATEST_READINGS:], strict=True
        )
        by_now = (held + rest + rate * (now - then) for (then, held), (_, rest) in latest)
        return int(min(self._anonymous(), *by_now))

    def _finish(self, grown: int, start: _Start) -> schema.Trace | None:
        if not tracemalloc.is_tracing():  # the script has stopped it
            return None
        try:
            traced, before = tracemalloc.get_traced_memory()[0], tracemalloc.take_snapshot()
            held = self._lasting(start.rate)
            gc.collect()
            collected, after = held - self._anonymous(), tracemalloc.take_snapshot()
        finally:
            tracemalloc.stop()
        kept, tensors = _bytes_by_line(after), _live_tensor_bytes() - start.tensors
        garbage = _bytes_by_line(before) - kept
        return schema.Trace(grown, traced, tensors, _top(kept), collected, _top(garbage))
