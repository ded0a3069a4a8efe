"""This module runs any command under the memory meter."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loaderbench.common.errors import UserError
from loaderbench.system import nvml
from loaderbench.system.keeper import adopt_orphans
from loaderbench.system.memory.meter import QUIET_DUTY, Meter
from loaderbench.system.signals import handling

TICK_S = 0.02
FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT")
"""The terminal sends these signals to the command too."""
PASSED_ON = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
"""The command decides what these signals mean, and it is watched for as long as it lives."""


@contextmanager
def signals_for_the_command() -> Iterator[list[int]]:
    """Keep the command's signals from ending this process, and yield a list of those to pass on."""
    received: list[int] = []
    with handling(FROM_THE_KEYBOARD, lambda _: None), handling(PASSED_ON, received.append):
        yield received


def watch(command: list[str]) -> tuple[int, Meter]:
    """Run a command, and return its exit code as a shell would, and the meter that watched it."""
    with signals_for_the_command() as received:
        return _follow(command, received)


def _follow(command: list[str], received: list[int]) -> tuple[int, Meter]:
    adopt_orphans()
    meter = Meter(os.getpid(), gpus=nvml.count())
    try:
        child = subprocess.Popen(command, close_fds=False)
    except OSError as error:
        raise UserError(f"{command[0]}: {error.strerror}") from None
    while child.poll() is None:
        while received:
            child.send_signal(received.pop(0))
        meter.poll(QUIET_DUTY, chase_peaks=True)
        _reap_orphans(child.pid)
        time.sleep(TICK_S)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode, meter


def _reap_orphans(own_child: int) -> None:
    with suppress(AttributeError, ChildProcessError):
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        while (ended := os.waitid(os.P_ALL, 0, flags)) and ended.si_pid != own_child:
            os.waitpid(ended.si_pid, 0)
