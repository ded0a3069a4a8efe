"""This module installs the agent's hooks in torch's and the kit's loaders, and the profiler."""

import functools
import inspect
import os
import sys
import time
import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from . import private
from .patching import after_import, around, with_subclasses

_current: Any = None
"""`_current` is the process's Main or Worker. A fork inherits it, so the pid is checked."""
_timed_classes: set[type] = set()


def _mine() -> Any:
    return _current if _current and _current.recorder.pid == os.getpid() else None


def _main() -> Any:
    """Return this process's Main, which is made on first use.

    Return None in a worker, whose own loaders and profilers are not followed.
    """
    global _current
    from .loaders import Main

    if private.worker_info():
        return None
    if not _mine():
        with suppress(OSError):  # doctor has gone, and taken its folder with it
            _current = Main()
    return _mine()


def _construct(original: Any, loader: Any, *args: Any, **kwargs: Any) -> None:
    from .census import users_line

    is_outermost = False
    if main := _main():
        with main.recorder.guard:
            is_outermost = loader not in main.lines
            main.lines.setdefault(loader, users_line())
    original(loader, *args, **kwargs)
    if is_outermost:
        with main.recorder.guard:
            main.made(loader)


def _iterate(original: Any, loader: Any) -> Any:
    main = _main()
    # A loader inside another one's wait is part of that wait.
    if not main or main.is_waiting():
        return original(loader)
    watched = None
    with main.recorder.guard:
        watched = main.begin_epoch(loader)
    if not watched:
        return original(loader)
    main.starting, main.inner_iterator = watched, None
    wait, before = main.begin_wait(watched), main.children()
    try:
        iterator = original(loader)
    except Exception as error:
        with main.recorder.guard:
            main.failed_to_start(watched, loader, error)
        raise
    finally:
        main.starting = None
        main.end_wait(wait, watched, at_edge=True)
    inner = iterator if main.inner_iterator is None else main.inner_iterator
    main.inner_iterator = None
    mark = [watched, True, getattr(loader, "dataset", None)]
    with main.recorder.guard:
        main.note_workers(watched, inner, before)
        if not isinstance(inner, types.GeneratorType):
            _time_iterator(inner, mark)
    return _timed(iterator, mark) if isinstance(inner, types.GeneratorType) else iterator


def _iterate_base(original: Any, loader: Any) -> Any:
    """Wrap `DataLoader.__iter__`, and remember the iterator that torch itself made.

    A subclass may wrap that iterator in one that cannot be timed, such as a `map`.
    """
    iterator, main = _iterate(original, loader), _mine()
    if getattr(main, "starting", None):
        main.inner_iterator = iterator
    return iterator


def _time_iterator(iterator: Any, mark: list[Any]) -> None:
    def advance(original: Any, iterator: Any) -> Any:
        return _advance(lambda: original(iterator), vars(iterator).get("_loaderbench"))

    vars(iterator)["_loaderbench"] = mark
    if type(iterator) not in _timed_classes:
        _timed_classes.add(type(iterator))
        around(type(iterator), "__next__")(advance)


def _timed(batches: Any, mark: list[Any]) -> Iterator[Any]:
    try:
        with suppress(StopIteration):
            while True:
                yield _advance(batches.__next__, mark)
    finally:
        batches.close()


def _advance(next_batch: Any, mark: list[Any] | None) -> Any:
    main = _mine()
    if not (mark and hasattr(main, "begin_wait")) or main.is_waiting():
        return next_batch()
    watched, at_edge, dataset = mark
    wait = main.begin_wait(watched)
    try:
        batch = next_batch()
    except Exception as error:
        at_edge = True
        with main.recorder.guard:
            main.epoch_ended(watched, dataset, error)
        raise
    finally:
        mark[1] = False
        main.end_wait(wait, watched, at_edge=at_edge)
    with main.recorder.guard:
        main.delivered(watched, batch)
    return batch


def _draw(original: Any, source: Any, indices_of: Any = lambda draw: draw) -> Any:
    """Time a sampler's choice of a batch's indices, and record them.

    A loader inside a Dataset draws during a fetch. It is not waited for, and so is skipped.
    """
    main = _mine()
    if not (hasattr(main, "drew") and main.is_waiting()) or main.fetches.busy.locked():
        return original(source)
    began = time.perf_counter()
    draw = original(source)
    with main.recorder.guard:
        main.drew(indices_of(draw), time.perf_counter() - began)
        main.count_once(indices_of(draw), lambda: indices_of(original(source)))
    return draw


def _hook_kits_order(kit: Any) -> None:
    """Hook the kit's `Order.draw`, which gives a batch's number and indices, or None at the end."""
    hook = functools.partial(_draw, indices_of=lambda draw: draw[1] if draw else [])
    around(kit.Order, "draw")(hook)


def _hook_loaders(data: Any) -> None:
    from multiprocessing import reduction

    from . import schema

    def hook(kind: Any) -> None:
        if "__init__" in vars(kind):
            around(kind, "__init__")(_construct)
        # One that is a generator draws from another iterator, which is timed in its place.
        if "__iter__" in vars(kind) and not inspect.isgeneratorfunction(kind.__iter__):
            around(kind, "__iter__")(_iterate_base if kind is data.DataLoader else _iterate)

    with_subclasses(data.DataLoader, hook)

    @around(reduction, "dump")
    def pickle_for_child(original: Any, value: Any, file: Any, *args: Any) -> None:
        original(value, file, *args)
        with suppress(AttributeError, OSError):  # it is no loader's child, or the file is a pipe
            _mine().recorder.write(schema.Pickled(_mine().starting.name, file.tell()))


def _fetch(original: Any, fetcher: Any, order: Any) -> Any:
    """Time and watch one fetch of a batch.

    `order` is torch's indices or the kit's task, and the outcome a batch or the kit's result.
    """
    global _current
    info = private.worker_info()
    if info and not _mine():
        from .fetching import Worker

        starting = getattr(_current, "starting", None)
        with suppress(OSError):
            _current = Worker(info, starting and starting.survey)
    mine = _mine()
    fetches = getattr(mine, "fetches", None)
    if not fetches or not fetches.busy.acquire(blocking=False):
        return original(fetcher, order)
    outcome: Any = None
    failure: Exception | None = None
    try:
        with mine.recorder.guard:
            indices = getattr(order, "indices", order) if isinstance(order, tuple) else order
            fetches.begin(fetcher, indices if isinstance(indices, list) else [indices])
        began = time.perf_counter(), fetches.cpu_clock()
        try:
            outcome = original(fetcher, order)
        except Exception as error:
            failure = None if isinstance(error, StopIteration) else error
            raise
        finally:
            batch = outcome
            if hasattr(type(outcome), "has_batch"):
                batch, failure = outcome.batch, outcome.error
            with mine.recorder.guard:
                fetches.end(batch, began, failure)
            del failure  # which would be in a cycle with this frame
    finally:
        fetches.busy.release()
    return outcome


def _hook_profilers(torch: Any) -> None:
    from . import schema
    from .census import users_line

    def start(original: Any, profiler: Any) -> Any:
        has_schedule = getattr(profiler, "record_steps", False)
        if not has_schedule and (main := _main()):
            main.recorder.write(schema.ProfilerStart(users_line(), main.state.batches))
        return original(profiler)

    def stop(original: Any, profiler: Any, *args: Any) -> Any:
        if mine := _mine():
            mine.recorder.write(schema.ProfilerEnd(mine.state.batches))
        return original(profiler, *args)

    around(torch.profiler.profile, "start")(start)
    around(torch.profiler.profile, "stop")(stop)
    around(torch.autograd.profiler.profile, "__enter__")(start)
    around(torch.autograd.profiler.profile, "__exit__")(stop)


def _backward(original: Any, *args: Any, **kwargs: Any) -> Any:
    if mine := _mine():
        mine.state.steps += 1
        mine.probes.tell("backward")
    return original(*args, **kwargs)


def _hook_new_processes() -> None:
    import multiprocessing.process
    import subprocess

    def start(original: Any, process: Any, *args: Any, **kwargs: Any) -> None:
        original(process, *args, **kwargs)
        if hasattr(main := _mine(), "started"):
            with main.recorder.guard:
                main.started(process.pid)

    around(multiprocessing.process.BaseProcess, "start")(start)
    around(subprocess.Popen, "__init__")(start)


def _exit(original: Any, *status: Any) -> None:
    """Wrap `sys.exit` to record a crash, as Hydra and torch's `spawn` catch errors and exit."""
    error, mine = sys.exc_info()[1], _mine()
    if error and any(status) and hasattr(mine, "crashed"):
        mine.crashed(error)
    original(*status)


def _hook_torch(torch: Any) -> None:
    with suppress(AttributeError):  # the report then says that it saw no loader
        data = torch.utils.data
        _hook_loaders(data)
        for fetcher in private.fetchers(data):
            around(fetcher, "fetch")(_fetch)
        around(getattr(data.dataloader, private.ITERATOR[1]), private.NEXT_INDICES)(_draw)
        _hook_profilers(torch)
        _hook_new_processes()
        around(torch.autograd, "backward")(_backward)
        around(sys, "exit")(_exit)
        # A process that multiprocessing has started may yet turn out to be a worker.
        if not any(word.startswith("from multiprocessing.") for word in sys.orig_argv):
            _main()


def _hook_thread_loader(threads: Any) -> None:
    around(threads.ThreadLoader, "__init__")(_construct)
    around(threads.ThreadLoader, "__iter__")(_iterate)


def install() -> None:
    after_import(
        {
            "torch": _hook_torch,
            "loaderbench.kit.threads": _hook_thread_loader,
            "loaderbench.kit.loading.order": _hook_kits_order,
            "loaderbench.kit.loading.fetch": lambda kit: around(kit.Fetcher, "fetch")(_fetch),
        }
    )
