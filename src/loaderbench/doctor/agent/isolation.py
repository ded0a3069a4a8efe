"""This module runs a function in a fork that can change nothing for the script."""

import ctypes
import gc
import math
import mmap
import os
import random
import resource
import signal
import stat
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

NICENESS = 5
LONGEST_DELAY_S = 4
"""The script's exit waits this long for a fork that is still at work."""


def _detach_descriptors() -> None:
    """Give each open file a read-only position of its own, and cut off every pipe and socket."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in set(map(int, os.listdir("/proc/self/fd"))) - {nothing}:
        with suppress(OSError):
            is_file = stat.S_ISREG(os.fstat(number).st_mode)
            position = os.lseek(number, 0, os.SEEK_CUR) if is_file else 0
            try:
                own = os.open(f"/proc/self/fd/{number}", os.O_RDONLY) if is_file else None
            except OSError:
                own = None
            os.dup2(nothing if own is None else own, number)
            if own is not None:
                os.lseek(number, position, os.SEEK_SET)
                os.close(own)


def _protect_shared_memory() -> None:
    """Make shared memory read-only, so that a write to it ends this process instead."""
    mprotect = ctypes.CDLL(None).mprotect
    for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        addresses, rights = line.split()[:2]
        if rights.endswith("s") and "w" in rights:
            start, end = (int(one, 16) for one in addresses.split("-"))
            mprotect(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.PROT_READ)


def _reap(child: int) -> None:
    """Wait for the fork, and end it with any process that the script's code started there."""
    deadline = math.inf
    with suppress(OSError):
        while not os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT | os.WNOHANG):
            if not threading.main_thread().is_alive():
                deadline = min(deadline, time.monotonic() + LONGEST_DELAY_S)
            if time.monotonic() > deadline:
                break
            time.sleep(0.05)
        os.killpg(child, signal.SIGKILL)
    with suppress(OSError):
        os.waitpid(child, 0)


def in_a_fork(work: Callable[[], None]) -> None:
    """Start `work` in a fork, with the script's RNG states."""
    state = random.getstate()  # which a fork would otherwise seed anew
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child:
        threading.Thread(target=_reap, args=[child], name="loaderbench", daemon=False).start()
        return
    try:
        gc.disable()  # a finaliser may remove the script's files, or end its workers
        os.setpgid(0, 0)
        os.nice(NICENESS)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for number in (signal.SIGALRM, signal.SIGTERM, signal.SIGSEGV):
            signal.signal(number, signal.SIG_DFL)
        _detach_descriptors()
        _protect_shared_memory()
        random.setstate(state)
        sys.modules["torch"].set_num_threads(1)
        work()
    finally:
        os._exit(0)
