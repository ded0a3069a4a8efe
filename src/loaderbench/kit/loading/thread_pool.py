"""Both loaders use these threads, which run calls in the order of their arrival."""

import queue
import threading
from collections.abc import Callable
from typing import Any

import torch


def use_one_core() -> None:
    """Keep this thread's torch calls on one core.

    Otherwise each thread's torch calls start a team of their own, with a thread per core.
    """
    torch.get_num_threads()  # a thread's first call resets its count, so it must come before
    torch.set_num_threads(1)


class ThreadPool:
    def __init__(self, count: int) -> None:
        self.calls: queue.SimpleQueue[tuple[Callable[..., None], Any] | None] = queue.SimpleQueue()
        """Each call is a function that raises nothing, with its arguments."""
        self._stopped = False
        self._ready: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        usual = torch.get_num_threads()
        try:
            for _ in range(count):
                self._threads.append(threading.Thread(target=self._work, daemon=True))
                self._threads[-1].start()
                self._ready.get()
        except BaseException:
            self.stop(wait=False)
            raise
        finally:
            torch.set_num_threads(usual)  # the number that any later thread starts with

    def _work(self) -> None:
        use_one_core()
        self._ready.put(None)
        while (call := self.calls.get()) and not self._stopped:
            call[0](*call[1])
            del call

    def stop(self, *, wait: bool = True) -> None:
        self._stopped = True
        for _ in self._threads:
            self.calls.put(None)
        if wait and threading.current_thread() not in self._threads:  # a collection runs anywhere
            for thread in self._threads:
                thread.join()
