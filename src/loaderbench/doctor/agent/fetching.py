"""This module watches each fetch of a batch, in a worker or in the main process."""

import gc
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from . import census, changes, schema
from .batches import is_iterable, tensor_bytes
from .probe import Probes
from .recorder import Recorder
from .survey import Survey, generators

CLOSELY_WATCHED = 4
"""This many of the first fetches are examined one by one."""


def thread_pools() -> dict[str, int]:
    pools = {"torch": sys.modules["torch"].get_num_threads()}
    if "cv2" in sys.modules:
        pools["OpenCV (cv2)"] = sys.modules["cv2"].getNumThreads()
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        if os.environ.get(name, "").isdigit():
            pools[f"BLAS or OpenMP ({name})"] = int(os.environ[name])
    return pools


class Fetches:
    """This class times fetches, and sees whether a Dataset's first few change what it stores."""

    def __init__(
        self,
        recorder: Recorder,
        probes: Probes,
        cpu_clock: Callable[[], float],
        then: Callable[[Any, bool], None] = lambda *_: None,
    ) -> None:
        self._recorder, self.cpu_clock, self._then = recorder, cpu_clock, then
        self._probes, self.busy = probes, threading.Lock()
        self._reading: tuple[Any, Any] | None = None
        self.fetcher: Callable[[], Any] = lambda: None
        self._seen: dict[type, int] = {}
        self._stored: tuple[Any, Any, dict[str, str]] | None = None
        self._collection_began = 0.0
        gc.callbacks.append(self._time_collection)

    def _time_collection(self, phase: str, _: Any) -> None:
        if phase == "start":
            self._collection_began = time.perf_counter()
        elif self.busy.locked():
            self._recorder.state.collecting_s += time.perf_counter() - self._collection_began

    def begin(self, fetcher: Any, indices: Any) -> None:
        self.fetcher = weakref.ref(fetcher)
        dataset = getattr(fetcher, "_job", fetcher).dataset
        self._reading = dataset, indices
        self._probes.tell("fetching", indices)
        seen = self._seen[type(dataset)] = self._seen.get(type(dataset), 0) + 1
        if seen <= CLOSELY_WATCHED and self._recorder.examines and not is_iterable(dataset):
            self._stored = dataset, indices, changes.stored_samples(dataset, indices)

    def end(self, batch: Any, began: tuple[float, float], failure: Exception | None) -> None:
        self._recorder.state.fetch_s += time.perf_counter() - began[0]
        self._recorder.state.fetch_cpu_s += self.cpu_clock() - began[1]
        if self._stored:
            (dataset, indices, before), self._stored = self._stored, None
            after = changes.stored_samples(dataset, indices)
            changed = (path for path, digest in before.items() if after.get(path, digest) != digest)
            for name in {path.partition("/")[0] for path in changed}:
                self._recorder.write(schema.Mutated(name))
        reading, self._reading = self._reading, None
        if failure is not None and reading:
            self._probes.tell("fetch_failed", *reading, failure)
        self._then(batch, failure is not None)


class Worker:
    """This class records one DataLoader worker.

    A worker has no thread of the agent's, so it writes its ticks between fetches.
    """

    def __init__(self, info: Any, survey: Survey | None) -> None:
        self._dataset, self._number = info.dataset, info.id
        self._survey = survey if info.id == 0 else None
        self.recorder = Recorder(schema.Role("worker", info.id), self._roots)
        self.probes = Probes(self.recorder)
        self.state = self.recorder.state
        self.fetches = Fetches(self.recorder, self.probes, time.process_time, self._fetched)
        self._positions = self._survey.positions() if self._survey else {}
        self.recorder.tick()

    def _roots(self) -> list[tuple[str, Any]]:
        stream = [("stream", part) for part in census.attributes(self.fetches.fetcher()).values()]
        return [("dataset", self._dataset), *stream, *census.global_variables()]

    def _fetched(self, batch: Any, failed: bool) -> None:
        self.state.batches += 1
        if self.state.batches <= CLOSELY_WATCHED:
            compared = self.state.batches <= 2 and self._number < 2
            states, owners = generators(self._dataset) if compared else ({}, {})
            size = tensor_bytes(batch)
            self.recorder.write(schema.Fetch(size, states, thread_pools(), owners))
        if self._survey and self._positions:
            moved = [n for n, at in self._survey.positions().items() if at != self._positions[n]]
            if moved:
                self.recorder.write(schema.FilesMoved(moved))
                self._positions = {}
        if failed or time.time() > self.recorder.due:
            if self._survey:
                self.state.copied = self._survey.copied_shares()
            self.recorder.tick()
