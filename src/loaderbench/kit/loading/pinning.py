"""This module moves batches to pinned memory.

They are copied to memory from torch's caching allocator, which pins each block once. It alone sees
the copies to the GPU on every stream, and so knows when a block may be used again.
"""

import queue
import threading
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import torch

from loaderbench.kit.loading.fetch import Result, Task
from loaderbench.kit.loading.private import pin_memory
from loaderbench.kit.loading.thread_pool import use_one_core

STOP_CHECK_S = 0.05


def can_pin() -> bool:
    if hasattr(torch, "accelerator"):
        available = torch.accelerator.is_available() and not torch.backends.mps.is_available()
    else:
        available = torch.cuda.is_available()
    if not available:
        warnings.warn("pin_memory=True has no effect: no accelerator can use it", stacklevel=5)
    return available


def pin(result: Result) -> Result:
    try:
        result.batch = pin_memory(result.batch)
    except Exception as error:
        result.batch, result.has_batch, result.error = None, False, error
    return result


def _device_selector() -> Callable[[], None]:
    """Return a function that selects this thread's GPU in another thread.

    A new thread would otherwise pin through the first GPU, whichever this rank uses.
    """
    if not torch.cuda.is_available():
        return lambda: None
    device = torch.cuda.current_device()
    return lambda: torch.cuda.set_device(device)


def _pin_all(pool: Any, out: Any, stop: threading.Event, select_device: Callable[[], None]) -> None:
    use_one_core()
    out.put(None)
    try:
        select_device()
        while not stop.is_set():
            if result := pool.receive(STOP_CHECK_S):
                out.put(pin(result))
            del result
    except BaseException as error:
        out.put(error)


class PinningPool:
    """This wraps another pool, whose batches a thread pins while the model trains."""

    def __init__(self, pool: Any) -> None:
        self._pool, self._stop = pool, threading.Event()
        self._pinned: queue.SimpleQueue[Result | BaseException | None] = queue.SimpleQueue()
        arguments = pool, self._pinned, self._stop, _device_selector()
        self._thread = threading.Thread(target=_pin_all, args=arguments, daemon=True)
        usual = torch.get_num_threads()
        self._thread.start()
        weakref.finalize(self, _stop_thread, self._stop, self._thread)
        self._pinned.get()
        torch.set_num_threads(usual)  # the number that any later thread starts with

    def submit(self, number: int, task: Task) -> None:
        self._pool.submit(number, task)

    def receive(self, timeout_s: float) -> Result | None:
        try:
            result = self._pinned.get(timeout=min(timeout_s, threading.TIMEOUT_MAX))
        except queue.Empty:
            return None
        if isinstance(result, BaseException):
            raise result
        return result

    def close(self, *, at_once: bool = False) -> None:
        _stop_thread(self._stop, self._thread)
        self._pool.close(at_once=at_once)


def _stop_thread(stop: threading.Event, thread: threading.Thread) -> None:
    stop.set()
    if thread is not threading.current_thread():
        thread.join()
