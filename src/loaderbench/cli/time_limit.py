"""This module ends a run within its `--minutes`."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from loaderbench.common.errors import UserError

WINDING_UP_S = 5
"""This time is kept for ending the trials' processes, printing the tables and writing the JSON."""
LONGEST_MINUTES = 10**6


class OutOfTime(BaseException):
    """This exception says that a run's time is up.

    Like Ctrl-C, it may arrive anywhere, and nothing that handles errors may swallow it.
    """


def deadline_after(minutes: float | None) -> float | None:
    """Return the `time.time()` at which measuring must stop, or None without a limit.

    The minutes count from this process's start.
    """
    if minutes is None:
        return None
    if not WINDING_UP_S / 60 < minutes <= LONGEST_MINUTES:
        raise UserError(f"--minutes {minutes:g}: give a number from 0.1 to {LONGEST_MINUTES:,}")
    if not hasattr(signal, "setitimer"):
        raise UserError("--minutes needs Linux or macOS")
    return psutil.Process().create_time() + minutes * 60 - WINDING_UP_S


@contextmanager
def stopped_at(deadline: float | None) -> Iterator[None]:
    if deadline is None:
        yield
        return

    def stop(*_: object) -> None:
        raise OutOfTime

    before = signal.signal(signal.SIGALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(1e-3, deadline - time.time()))
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
