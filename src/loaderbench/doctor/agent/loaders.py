"""This module records in the main process what loaders deliver, and how long the script waits."""

import atexit
import multiprocessing.process
import multiprocessing.util
import os
import sys
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import census, changes, errors, facts, private, schema, stepping
from .batches import field_hashes, id_fields, is_tensor, leaves, rows_of, tensor_bytes
from .counting import count_the_rest
from .device import Device, pinned_bytes
from .fetching import Fetches, thread_pools
from .order import Openings, listed
from .probe import Probes
from .recorder import Recorder
from .survey import Survey, unpicklable_part

GLANCE_S = 0.1
MODEL_CODE = tuple(f"{os.sep}torch{os.sep}{part}" for part in ("nn", "optim", "autograd"))
MODEL_CALLS = (private.MODULE_CALL, "backward", "step")
ABANDONED_AFTER = 8
MOST_STREAM_ROWS, MOST_INDEXED_ROWS = 200_000, 1024
"""The ranks together hash this many of a stream's samples. With indices, each hashes a few."""
HASHING_S, HASHING_DUTY = 0.1, 0.01
"""Hashing ends once it has taken these seconds and this share of the time."""


def _is_alive(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return not file.read().rpartition(b") ")[2].startswith(b"Z")
    except OSError:
        return False


class Watched:
    """This class tracks one loader, or all that one line makes for one class of Dataset."""

    def __init__(self, loader: Any, line: str) -> None:
        self.facts = facts.of_loader(loader, line)
        self.name = self.facts.name
        self.counts = schema.Counts()
        self.pins = bool(getattr(loader, "pin_memory", False))
        self.copy_is_timed = self.has_drawn = False
        self.survey: Survey | None = None
        self.worker_pids: set[int] = set()
        self.given_to_workers: dict[str, str] = {}
        self.dataset_is_uncounted = not self.facts.iterable
        self.loader = weakref.ref(loader)
        self.began, self.hashing_s = time.perf_counter(), 0.0
        self.rows_wanted = MOST_INDEXED_ROWS if self.facts.world_size > 1 else 0
        if self.facts.iterable:
            self.rows_wanted = MOST_STREAM_ROWS // self.facts.world_size
        self.abandoned = 0
        self.last_mark = 0.0
        self.openings = Openings()


class Main:
    def __init__(self) -> None:
        self.recorder = Recorder(schema.Role("main"), self._roots)
        self.probes, self._has_crashed = Probes(self.recorder), False
        self.state = self.recorder.state
        self.device = Device(sys.modules["torch"], self.state)
        self.fetches = Fetches(self.recorder, self.probes, time.thread_time)
        self.lines: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        self._selves: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._by_name: dict[str, Watched] = {}
        self._waiting_threads: set[int] = set()
        self.starting: Watched | None = None
        """`starting` is the loader whose workers are being started, if any."""
        self.inner_iterator: Any = None
        self._started: dict[int, str] = {}
        """`_started` maps each living process that the script has started to the line that did."""
        threading.Thread(target=self._tick_forever, name="loaderbench", daemon=True).start()
        if multiprocessing.process.parent_process():  # which ends without running atexit
            multiprocessing.util.Finalize(None, self.recorder.tick, exitpriority=0)
        atexit.register(self.recorder.tick)
        atexit.register(lambda: self.crashed(getattr(sys, "last_value", None)))

    def crashed(self, error: BaseException | None) -> None:
        if (
            isinstance(error, Exception)
            and not self._has_crashed
            and self.recorder.pid == os.getpid()
        ):
            self._has_crashed = True
            with suppress(RuntimeError):  # another worker's death
                self.probes.tell("crashed", error)

    def made(self, loader: Any) -> None:
        self.probes.tell("made", facts.name_of(loader, self.lines[loader]), loader)

    def _frame(self) -> Any:
        return sys._current_frames().get(threading.main_thread().ident or 0)

    def _is_in_model(self) -> bool:
        frame = self._frame()
        while frame:
            code, frame = frame.f_code, frame.f_back
            if code.co_name in MODEL_CALLS and any(part in code.co_filename for part in MODEL_CODE):
                return True
        return False

    def _tick_forever(self) -> None:
        while True:
            time.sleep(GLANCE_S)
            self.state.in_model += not self.state.waiting_since and self._is_in_model()
            if time.time() >= self.recorder.due:
                with self.recorder.guard:
                    self._count_children()
                    if name := stepping.wanted_loader():
                        stepping.time_the_steps(self._by_name[name].loader())
                self.recorder.tick()

    def started(self, pid: int) -> None:
        self._started[pid] = census.users_line()

    def _count_children(self) -> None:
        for pid in list(self._started):
            if not _is_alive(pid):
                self._started.pop(pid, None)
        self.state.children = dict(Counter(list(self._started.values())))

    def _roots(self) -> list[tuple[str, Any]]:
        datasets = [("dataset", getattr(loader, "dataset", None)) for loader in list(self.lines)]
        variables = list(census.local_variables(self._frame()))[::-1]  # the outermost says most
        for name, value in variables:
            if name.startswith("self in "):  # a framework may hold it between its method calls
                with suppress(TypeError):
                    self._selves[id(value)] = value
        selves = [("self", value) for value in self._selves.values()]
        return [*census.global_variables(), *variables, *selves, *datasets]

    def begin_epoch(self, loader: Any) -> Watched:
        line = self.lines.get(loader) or census.users_line()
        watched = self._by_name.get(facts.name_of(loader, line))
        if not watched:
            watched = Watched(loader, line)
            self._by_name[watched.name] = watched
            self.state.loaders = self.state.loaders | {watched.name: watched.counts}
            if watched.facts.workers:
                survey = watched.survey = Survey(loader.dataset)
                vars(watched.facts).update(
                    objects=survey.objects, pickled=survey.pickled, kinds=survey.kinds
                )
            self.recorder.write(watched.facts)
        watched.openings.begin()
        watched.has_drawn = False
        if watched.facts.persistent and type(loader).__name__ == "DataLoader":
            self._compare_with_workers(watched, loader)  # a subclass may tell its workers itself
        watched.abandoned = watched.abandoned + 1 if watched.counts.in_epoch == 1 else 0
        if watched.abandoned == ABANDONED_AFTER:
            self.recorder.write(schema.Abandoned(watched.name, census.users_line()))
        watched.counts.epochs += 1
        watched.counts.in_epoch = 0
        self.probes.tell("began", watched.name, loader)
        return watched

    def _compare_with_workers(self, watched: Watched, loader: Any) -> None:
        if getattr(loader, private.KEPT_ITERATOR) is None:
            watched.given_to_workers = changes.settings_of(loader.dataset)
        elif watched.given_to_workers:
            now = changes.settings_of(loader.dataset)
            for name, then in list(watched.given_to_workers.items()):
                if now.get(name, then) != then:
                    self.recorder.write(schema.Stale(watched.name, name, then, now[name]))
                    del watched.given_to_workers[name]

    def children(self) -> set[Any]:
        return set(vars(multiprocessing.process)["_children"])

    def note_workers(self, watched: Watched, iterator: Any, before: set[Any]) -> None:
        workers = getattr(iterator, private.WORKERS, None)
        started = workers if isinstance(workers, list) else self.children() - before
        pids = {worker.pid for worker in started}
        for pid in pids if watched.facts.workers else ():
            self._started.pop(pid, None)
        if watched.facts.workers and pids - watched.worker_pids:
            watched.worker_pids = pids
            self.recorder.write(schema.WorkersStarted(watched.name, sorted(pids)))

    def failed_to_start(self, watched: Watched, loader: Any, error: BaseException) -> None:
        part = ""
        if "pickle" in repr(error).lower() or "local object" in str(error):
            parts = ("dataset", "collate_fn", "worker_init_fn")
            part = next(filter(None, (unpicklable_part(p, getattr(loader, p)) for p in parts)), "")
        self.recorder.write(schema.LoaderError(watched.name, errors.whole_text(error), part))

    def epoch_ended(self, watched: Watched, dataset: Any, error: Exception) -> None:
        self.probes.tell("ended", watched.name, dataset, error)
        counts = watched.counts
        if counts.in_epoch:
            watched.rows_wanted = 0
        if not isinstance(error, StopIteration):
            self.recorder.write(schema.LoaderError(watched.name, errors.whole_text(error)[-2000:]))
        elif counts.in_epoch and (counts.epochs <= 8 or time.time() > watched.last_mark + 0.25):
            watched.last_mark = time.time()
            self.recorder.write(schema.EpochEnd(watched.name, counts.in_epoch))
        counts.in_epoch = 0

    def drew(self, draw: Any, seconds: float) -> None:
        """Record the indices that the awaited loader's sampler chose for a batch, and its time."""
        watched, indices = self._by_name[self.state.waiting_for], listed(draw)
        if watched.has_drawn:  # a sampler does well to do an epoch's work before its first batch
            watched.counts.draw_s += seconds
        else:
            watched.counts.first_draw_s += seconds
        watched.has_drawn = True
        watched.counts.drawn += len(indices)
        watched.openings.add(indices)

    def count_once(self, first: Any, draw: Callable[[], Any]) -> None:
        """Have the awaited loader's first epoch counted, of which `first` is the first batch."""
        watched = self._by_name[self.state.waiting_for]
        if watched.dataset_is_uncounted and (loader := watched.loader()) is not None:
            watched.dataset_is_uncounted = False
            count_the_rest(watched.name, loader.dataset, first, draw)

    def delivered(self, watched: Watched, batch: Any) -> None:
        self.state.batches += 1
        watched.counts.batches += 1
        watched.counts.in_epoch += 1
        if sys.modules["torch"].is_grad_enabled():
            watched.counts.with_grad += 1
        self.probes.tell("delivered", watched.name, batch)
        # A peek with next(iter(loader)) is no epoch.
        if watched.counts.in_epoch > 1 and watched.openings.repeats():
            self.recorder.write(schema.SameOrder(watched.name))
        for leaf in leaves(batch, depth=2):
            if is_tensor(leaf):
                census.delivered[id(leaf)] = leaf
        if watched.counts.batches == 1:
            pinned = pinned_bytes(batch) if watched.pins else 0
            self.recorder.write(
                schema.FirstBatch(watched.name, tensor_bytes(batch), thread_pools(), pinned)
            )
        if watched.rows_wanted > 0:
            self._note_rows(watched, batch)
        self.device.look()
        # By the second batch, a script that pins in its loop has done so once.
        if self.device.in_use and watched.counts.batches > 1 and not watched.copy_is_timed:
            watched.copy_is_timed = True
            if copy := self.device.pageable_copy(watched.name, batch):
                self.recorder.write(copy)

    def _note_rows(self, watched: Watched, batch: Any) -> None:
        began, count = time.perf_counter(), rows_of(batch)
        fields, ids = field_hashes(batch, count), id_fields(batch, count)
        self.recorder.write(schema.Rows(watched.name, watched.counts.epochs, fields, ids))
        watched.rows_wanted -= max(1, count)
        watched.hashing_s += time.perf_counter() - began
        if watched.hashing_s > HASHING_S + HASHING_DUTY * (began - watched.began):
            watched.rows_wanted = 0

    def is_waiting(self) -> bool:
        return threading.get_ident() in self._waiting_threads

    def begin_wait(self, watched: Watched) -> tuple[float, Any]:
        mark = None
        with self.recorder.guard:
            mark = self.device.mark()
        self._waiting_threads.add(threading.get_ident())
        self.state.waiting_since, self.state.waiting_for = time.time(), watched.name
        return time.time(), mark

    def end_wait(self, wait: tuple[float, Any], watched: Watched, *, at_edge: bool) -> None:
        seconds = time.time() - wait[0]
        self._waiting_threads.discard(threading.get_ident())
        self.state.waiting_since = None
        if at_edge:
            watched.counts.start_s += seconds
        else:
            watched.counts.wait_s += seconds
        with self.recorder.guard:
            self.device.waited(wait[1], seconds, watched.counts, at_edge)
