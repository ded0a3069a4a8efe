"""This module scans the heap for growing containers that no variable of the script reaches."""

import gc
import itertools
import sys
import threading
import time
import tracemalloc
import types
from collections import OrderedDict, defaultdict, deque
from typing import Any

from . import census
from .batches import is_tensor
from .trend import LEAST_LEAK, steady_rate

KINDS = frozenset({list, dict, set, deque, OrderedDict, defaultdict, itertools.cycle})
MOST_HOLDERS = 4
NO_HOLDERS = (census.OUR_LOADER, "weakref", "_weakrefset")
"""The containers of these modules only follow what others hold."""
LEAST_ITEM_BYTES = 1000
OPAQUE_ITEM_BYTES = 100_000
"""An item of unknown size counts as this many bytes when containers are ranked."""
SCAN_DUTY = 0.05
FOLLOW_S = 3
BURST, BURST_READINGS = 4 * LEAST_LEAK, 8
"""Memory is in a burst if it has risen by these bytes within so many readings."""


def _key_of(value: Any, namespace: Any) -> str | None:
    return next((k for k, v in list(namespace.items()) if v is value and type(k) is str), None)


def _owner(value: Any) -> tuple[Any, str]:
    """Return the nearest object, class or module that holds a value, and the attribute's name."""
    for holder in gc.get_referrers(value):
        if type(holder) is not dict:
            if key := _key_of(value, census.attributes(holder)):
                return holder, key
        elif key := _key_of(value, holder):
            for owner in gc.get_referrers(holder):
                is_namespace = isinstance(owner, type | types.ModuleType)
                if is_namespace or census.attributes(owner).get(key) is value:
                    return owner, key
    return None, ""


def _name(value: Any, owner: Any, key: str) -> str:
    if type(value) is itertools.cycle:
        return "an itertools.cycle"
    if isinstance(owner, type | types.ModuleType):
        module = f"{owner.__module__}." if isinstance(owner, type) else ""
        return f"{module}{owner.__name__}.{key}"
    return f"{type(owner).__name__}.{key}" if key else f"a {type(value).__name__} with no name"


class Holders:
    """This class scans the heap for growing containers, only in a process that keeps growing.

    A scan touches every object, and so copies the pages that the process shares with its workers.
    """

    def __init__(self) -> None:
        self._found: dict[str, Any] = {}
        self._keys: dict[str, str] = {}
        """For a tensor that longer ones replace, this has the attribute and `_found` the owner."""
        self._largest_tensor = 0
        self._on_the_stack: dict[tuple[int, str], float] = {}
        self._lengths: dict[int, int] = {}
        self._series: list[tuple[float, float]] = []
        self._next_scan, self._scans, self._scanned_at = 0.0, 0, 0
        self.follow_until = 0.0
        """A new container is measured at each tick until this time.

        It needs a few lengths in a row before it counts as growing.
        """
        self.quiet_until = 0.0
        """No full trace starts before this time.

        A trace would slow the script, and so hide the growth between two scans.
        """

    def roots(self) -> list[tuple[str, Any]]:
        """Return the containers found so far by name, and drop those that the script has freed."""
        for name in list(self._found):
            if sys.getrefcount(self._found[name]) <= 2:
                del self._found[name]
        return [
            (name, census.attributes(one).get(self._keys[name]) if name in self._keys else one)
            for name, one in self._found.items()
        ]

    def look(self, resident: int, reachable: set[int]) -> None:
        self._series.append((time.time(), resident))
        if resident > min(before for _, before in self._series[-BURST_READINGS:]) + BURST:
            self._look_on_the_stack()
        if resident < self._scanned_at + LEAST_LEAK / 2 or time.time() < self._next_scan:
            return
        if tracemalloc.is_tracing():  # which would make the scan take seconds
            return
        if self._scans != 1 and not steady_rate(self._series, LEAST_LEAK, least_span=2):
            return
        began, self._scanned_at = time.thread_time(), resident
        grown = [*self._grown_tensor(reachable), *(one for _, one in self._grown(reachable))]
        for value in grown[: 2 * (MOST_HOLDERS - len(self._found))]:
            owner, key = _owner(value)
            is_no_holder = type(owner).__module__.startswith(NO_HOLDERS)
            if is_no_holder or len(self._found) == MOST_HOLDERS or (is_tensor(value) and not key):
                continue
            name = _name(value, owner, key)
            self._found.setdefault(name, owner if is_tensor(value) else value)
            self._keys |= {name: key} if is_tensor(value) else {}
            self.follow_until = time.time() + FOLLOW_S
        self._scans += 1
        self.quiet_until = time.time() + FOLLOW_S if self._scans == 1 else self.follow_until
        # It takes two scans to see growth, so the second comes soon.
        pause = 1 if self._scans == 1 else self._scans * (time.thread_time() - began) / SCAN_DUTY
        self._next_scan = time.time() + pause

    def _look_on_the_stack(self) -> None:
        """Find a tensor that a library's loop keeps joining, as a trainer does while it evaluates.

        That lasts for seconds, and the tensor is replaced faster than the heap can be scanned.
        """
        before, self._on_the_stack = self._on_the_stack, {}
        frame = sys._current_frames().get(threading.main_thread().ident or 0)
        for owner in census.library_variables(frame):
            for key, value in census.attributes(owner).items():
                if is_tensor(value) and (size := census.size_of(value)) > LEAST_LEAK:
                    self._on_the_stack[id(owner), key] = size
                    if (
                        size > before.get((id(owner), key), size)
                        and len(self._found) < MOST_HOLDERS
                    ):
                        name = _name(value, owner, key)
                        self._found.setdefault(name, owner)
                        self._keys[name], self.follow_until = key, time.time() + FOLLOW_S

    def _grown_tensor(self, reachable: set[int]) -> list[Any]:
        largest = max(census.host_tensors(), key=census.size_of, default=None)
        before, self._largest_tensor = self._largest_tensor, int(census.size_of(largest))
        has_grown = self._scans and self._largest_tensor > before + LEAST_LEAK / 8
        return [largest] if has_grown and id(largest) not in reachable else []

    def _grown(self, reachable: set[int]) -> list[tuple[float, Any]]:
        """Return the containers that grew since the last scan, largest gain in bytes first.

        Each comes as a pair of that gain and the container.
        """
        before, self._lengths, grown = self._lengths, {}, []
        containers = census.instances_of(KINDS)
        inside = {id(census.items_of(one)) for one in containers if type(one) is itertools.cycle}
        for value in (one for one in containers if id(one) not in inside):
            items = census.items_of(value) if type(value) is itertools.cycle else value
            if items is None or len(items) < census.LEAST_LENGTH or id(value) in reachable:
                continue
            self._lengths[id(value)] = len(items)
            gain = len(items) - before.get(id(value), 0 if items is not value else len(items))
            each = census.size_of(value, whole=True) / len(items) if gain > 1 else 0
            if each and census.opaque_items(census.items_of(value)):
                each = max(each, OPAQUE_ITEM_BYTES)
            if each >= LEAST_ITEM_BYTES:
                grown.append((gain * each, value))
        return sorted(grown, key=lambda one: -one[0])
