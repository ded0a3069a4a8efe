"""This module stops all the descendants of a process, and lets them go on."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from loaderbench.system.memory.process import descendants

PATIENCE_S = 2


def _signal_below(root: int, number: int) -> None:
    """Signal each descendant of `root`, and its process group if it leads one.

    A trial leads a process group, which also takes in a worker that is just being forked.
    """
    for pid in descendants(root):
        with suppress(OSError):
            (os.killpg if os.getpgid(pid) == pid else os.kill)(pid, number)


def _is_running(pid: int) -> bool:
    """Tell whether a thread runs, or sleeps inside a call that no signal stops, such as a fork."""
    with suppress(OSError):
        stats = (path.read_bytes() for path in Path(f"/proc/{pid}/task").glob("*/stat"))
        return any(stat.rpartition(b") ")[2][:1] in (b"R", b"D") for stat in stats)
    return False


def stop_below(root: int) -> None:
    """Stop every descendant of `root`, and wait until none is running.

    Any fork must end first: a child that is born after the next SIGCONT stays stopped.
    """
    _signal_below(root, signal.SIGSTOP)
    deadline = time.monotonic() + PATIENCE_S
    while any(map(_is_running, descendants(root))) and time.monotonic() < deadline:
        time.sleep(0.0005)


def continue_below(root: int) -> None:
    _signal_below(root, signal.SIGCONT)
