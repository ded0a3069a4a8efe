"""This module writes one process's file of JSON lines, to which each tick adds its state."""

import ctypes
import gc
import itertools
import mmap
import os
import re
import sys
import threading
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import census, schema
from .batches import is_array, is_tensor
from .garbage import GarbageWatch
from .holders import Holders
from .tracing import Tracer, newest_made_at
from .trend import LEAST_LEAK, MIB

TICK_S = 0.4
DUTY, QUIET_DUTY = 0.02, 0.005
"""Censuses may take these shares of the time, while something grows and while nothing does."""
EARLY_DUTY = 0.06
"""Censuses may take this share of the time at first, so that a short run gives a series too."""
PR_SET_PTRACER = 0x59616D61


_own_reads = 0


def _read(name: str) -> str:
    global _own_reads
    try:
        with open(f"/proc/self/{name}", errors="replace") as file:
            text = file.read()
    except OSError:
        return ""
    _own_reads += len(text)
    return text


def _resident() -> tuple[int, int]:
    """Return the anonymous and the file-backed RSS. Pages copied after a fork change neither."""
    fields = [int(field) * mmap.PAGESIZE for field in _read("statm").split()] or [0, 0, 0]
    return fields[1] - fields[2], fields[2]


class _HeapInfo(ctypes.Structure):
    _fields_ = (
        ("before", ctypes.c_size_t * 8),
        ("fordblks", ctypes.c_size_t),
        ("keepcost", ctypes.c_size_t),
    )


def _free_heap() -> int:
    """Return the free bytes in glibc's heap.

    Large tensors leave hundreds of MiB of such holes, which is no leak.
    """
    try:
        mallinfo2 = ctypes.CDLL(None).mallinfo2
    except (AttributeError, OSError, TypeError):
        return 0
    mallinfo2.restype = _HeapInfo
    return int(mallinfo2().fordblks)


def _largest_mapped_file() -> tuple[str, int]:
    sizes: Counter[str] = Counter()
    for path, kib in re.findall(
        r"^\w+-\w+ \S+ \S+ \S+ \d+ +(/.*)\n(?:.*\n)*?Rss: +(\d+)", _read("smaps"), re.M
    ):
        if not re.search(r"\.so\b|^/dev/|^/memfd:", path):
            sizes[path] += int(kib) * 1024
    return (sizes.most_common(1) or [("", 0)])[0]


def _descriptor_targets() -> list[str]:
    try:
        numbers = list(map(int, os.listdir("/proc/self/fd")))
    except OSError:  # no descriptor is left to list them with
        numbers = (
            list(range(min(os.sysconf("SC_OPEN_MAX"), 2**16))) if sys.platform == "linux" else []
        )
    targets = []
    for number in numbers:
        with suppress(OSError):
            targets.append(os.readlink(f"/proc/self/fd/{number}"))
    return targets


def _commonest(targets: list[str]) -> str:
    def pattern(target: str) -> str:
        folder, name = os.path.split(target)
        return os.path.join(folder, re.sub(r"\d+", "*", name))

    return max(Counter(map(pattern, targets)).items(), key=lambda pair: pair[1], default=("", 0))[0]


def _queued_share() -> float:
    on_core, queued, *_ = map(int, _read("schedstat").split() or "00")
    return queued / on_core if on_core else 0


def _read_bytes() -> int:
    return int(next(iter(re.findall(r"rchar: (\d+)", _read("io"))), 0)) - _own_reads


def _let_doctor_trace() -> None:
    """Allow doctor's py-spy to read this process.

    Under Yama, which Ubuntu has on, py-spy may otherwise read only its own descendants.
    """
    with suppress(AttributeError, KeyError, OSError):
        doctor = ctypes.c_ulong(int(os.environ[schema.DOCTOR_VARIABLE]))
        ctypes.CDLL(None).prctl(PR_SET_PTRACER, doctor, 0, 0, 0)


def _content(container: Any, items: Any, *, is_hidden: bool) -> str:
    """Label a container by what it holds, or by its own kind where that decides the fix."""
    if type(container) is census.LRU_CACHE:
        kind = "" if census.holds(items) else census.opaque_items(items)
        return census.OPAQUE_PREFIX + kind if kind else "cached results"
    holds = census.holds(items)
    is_ordinary = holds in ("", "arrays")
    if type(container) is itertools.cycle and holds != "graph":
        return "cycled items" if is_ordinary else "cycled batches"
    kind = census.opaque_items(items) if is_ordinary else ""
    if kind and (kind == census.VIEWS or not holds):
        name = census.OPAQUE_PREFIX + kind
        return f"hidden {name}" if is_hidden else name
    return "hidden" if is_ordinary and is_hidden else holds


def _large_array_bytes(value: Any) -> float:
    """Return the size of an array of at least 1 MiB, or else 0.

    An array that is concatenated with each new output grows as a list would.
    """
    is_large = is_array(value) and value.ndim and (size := census.size_of(value)) >= MIB
    return size if is_large and census.items_of(value) is None else 0


class Guard:
    """A guard keeps the agent's errors from the script, and reports the first few."""

    def __init__(self, write: Callable[[schema.Record], None]) -> None:
        self._write, self._left = write, 5

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        if isinstance(error, Exception) and self._left:
            self._left -= 1
            while traceback.tb_next:
                traceback = traceback.tb_next
            self._write(schema.AgentError(f"{error!r} in {traceback.tb_frame.f_code.co_name}"))
        # The handler of SIGCHLD raises a worker's death wherever the script happens to be.
        return isinstance(error, Exception) and "DataLoader worker" not in str(error)


class Recorder:
    def __init__(self, role: schema.Role, roots: Callable[[], list[tuple[str, Any]]]) -> None:
        self.pid, self.guard = os.getpid(), Guard(self.write)
        self.examines = role.number == 0
        self._is_main = role.name == "main"
        self._holders, self._reachable = Holders(), set[int]()
        self._tracer = Tracer(lambda: _resident()[0] - _free_heap())
        self.state = schema.State()
        """The hooks keep their counters in this state, which is written with each tick."""
        self._roots = roots
        path = os.path.join(os.environ[schema.FOLDER_VARIABLE], f"{self.pid}.jsonl")
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._started = self.due = time.time()
        self._busy = threading.Lock()
        self._lengths: dict[str, int] = {}
        self._sizes: dict[str, float] = {}
        self._known: set[str] = set()
        self._fed: set[str] = set()
        self._suspect_since: dict[str, int] = {}
        """`_suspect_since` holds the RAM in use when each hidden or opaque container appeared."""
        self._next_file_check = _resident()[1] + 64 * MIB
        self._last_cost = self._census_due = self._quiet_until = self._most_at_a_census = 0.0
        self._last_handles: tuple[dict[str, int], dict[str, str], int] = {}, {}, 0
        self._most = {"descriptors": 0, "mappings": 0}
        _let_doctor_trace()
        self.write(role)
        if self.examines:
            gc.callbacks.append(GarbageWatch(lambda: _resident()[0] - _free_heap(), self.write))

    def write(self, record: schema.Record) -> None:
        with suppress(OSError, RuntimeError):
            os.write(self._file, f"{schema.encode(record)}\n".encode())

    def tick(self) -> None:
        if self.pid == os.getpid() and self._busy.acquire(blocking=False):
            self.due = time.time() + TICK_S
            try:
                with self.guard:
                    self._tick()
            finally:
                self._busy.release()

    def _tick(self) -> None:
        began = time.thread_time()
        resident, file_backed = _resident()
        tick = schema.Tick(self.state, resident, resident)
        tick.queued_share, tick.read_bytes = _queued_share(), _read_bytes()
        if not self.examines:
            self.write(tick)
            return
        tick.anonymous -= _free_heap()
        age = time.time() - self._started
        self.due = time.time() + max(TICK_S, age / 200)
        follows = time.time() < self._holders.follow_until
        tick.is_traced = tracemalloc.is_tracing()
        has_grown = tick.anonymous + file_backed > self._most_at_a_census + MIB
        is_due = time.time() >= max(self._census_due, 0 if has_grown else self._quiet_until)
        tick.has_census = follows or tick.is_traced or is_due
        if tick.has_census:
            self._last_handles = self._handles()
            tick.containers = self._containers()
            self._sizes |= {name: seen[1] if seen else 0 for name, seen in tick.containers.items()}
            for name, seen in tick.containers.items():
                if (
                    seen
                    and self.state.progress
                    and re.match(f"hidden|{census.OPAQUE_PREFIX}", seen[2])
                ):
                    self._suspect_since.setdefault(name, tick.anonymous)
            # A full collection can fall into one census, and must not put the next off for long.
            latest = self._last_cost if tracemalloc.is_tracing() else time.thread_time() - began
            cost, self._last_cost = min(latest, self._last_cost), latest
            self._census_due = time.time() + cost / (EARLY_DUTY if age < 5 else DUTY)
            is_quiet = age >= 5 and not any(tick.containers.values())
            self._quiet_until = time.time() + (cost / QUIET_DUTY if is_quiet else 0)
            self._most_at_a_census = max(self._most_at_a_census, tick.anonymous + file_backed)
        tick.handles, tick.commonest, tick.descriptor_limit = self._last_handles
        self.write(tick)
        if file_backed > self._next_file_check:
            self._next_file_check = file_backed * 3 // 2
            self.write(schema.MappedFile(*_largest_mapped_file()))
        if self.state.progress:
            # Batches from workers are shared memory, which counts as files do.
            self._holders.look(
                tick.anonymous + (file_backed if self._is_main else 0), self._reachable
            )
            self._tracer.no_full_trace_before = self._holders.quiet_until
            self._tracer.wants_a_line = any(
                name not in self._fed and tick.anonymous > then + LEAST_LEAK / 2
                for name, then in self._suspect_since.items()
                if name in tick.containers
            )
            if tick.has_census and (
                trace := self._tracer.step(tick.anonymous, sum(self._sizes.values()))
            ):
                self.write(trace)

    def _handles(self) -> tuple[dict[str, int], dict[str, str], int]:
        """Return a tick's `handles`, `commonest` and `descriptor_limit`."""
        mappings = [line.split(None, 5) for line in _read("maps").splitlines() if ".so" not in line]
        targets = {
            "descriptors": _descriptor_targets(),
            "mappings": [fields[5] for fields in mappings if fields[5:] and fields[5][0] == "/"],
        }
        commonest = {}
        for name, found in targets.items():
            if len(found) > self._most[name] * 1.2:
                self._most[name] = len(found)
                commonest[name] = _commonest(found)
        limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else 0
        return {name: len(found) for name, found in targets.items()}, commonest, limit

    def _containers(self) -> dict[str, tuple[int, float, str] | None]:
        """Return the length, bytes and content of each container whose length has changed."""
        lengths: dict[str, int] = {}
        changed: dict[str, Any] = {}
        hidden = self._holders.roots()
        hidden_names = {name for name, _ in hidden}
        followed = {id(value) for name, value in hidden if not name.startswith("a ")}
        objects: dict[str, Any] = {}
        self._reachable = set()
        for name, value in itertools.chain(hidden, census.walk(self._roots())):
            self._reachable.add(id(value))
            if type(value) is census.LRU_CACHE:  # whose table is no second container
                self._reachable.update(map(id, gc.get_referents(value)))
            objects.setdefault(name, value)
            with suppress(Exception):  # another thread may be changing it
                items = census.items_of(value)
                if name in lengths or (getattr(items, "maxlen", None) and self._is_main):
                    continue
                if id(value) in followed and name not in hidden_names:
                    lengths[name], changed[name] = 0, (0, 0.0, census.SECOND_NAME)
                elif is_tensor(value) and value.grad_fn is not None and "[" not in name:
                    lengths[name] = census.chain_length(value)
                    changed[name] = (lengths[name], 0.0, "chain")
                elif size := _large_array_bytes(value):
                    lengths[name] = len(value)
                    if lengths[name] != self._lengths.get(name):
                        changed[name] = (len(value), size, "rows")
                elif items is not None and (
                    len(items) >= census.LEAST_LENGTH or name in self._known
                ):
                    lengths[name] = len(items)
                    if lengths[name] != self._lengths.get(name):
                        holds = _content(value, items, is_hidden=name in hidden_names)
                        changed[name] = (len(items), census.size_of(items), holds)
                        self._note_origin(name, value, items, objects.get(name.rpartition(".")[0]))
        # A variable is out of sight whenever its function is not running, which is not the same
        # as empty.
        changed.update(dict.fromkeys(self._lengths.keys() - lengths.keys()))
        self._lengths = lengths
        self._known.update(lengths)
        return changed

    def _note_origin(self, name: str, container: Any, items: Any, owner: Any) -> None:
        is_dict = isinstance(container, dict) and name not in self._known
        if is_dict and all(type(key) is int for key in itertools.islice(container, 8)):
            self.write(schema.ByIndex(name))
        if name not in self._known and callable(getattr(type(owner), "reset", None)):
            self.write(schema.Owned(name))
        if name not in self._fed and (line := newest_made_at(items)):
            self._fed.add(name)
            self.write(schema.Fed(name, line))
