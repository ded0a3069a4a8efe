"""This module lets a command finish its files once its reader has gone (`| head`, a lost SSH)."""

import errno
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from loaderbench.system.signals import handling


class _Outlet(io.FileIO):
    """This stream drops what nobody is left to read.

    Another error, such as a full disk, is raised once.
    """

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._reader_is_gone = {errno.EPIPE, errno.EIO} if self.isatty() else {errno.EPIPE}
        self._has_failed = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in self._reader_is_gone and not self._has_failed:
                self._has_failed = True  # or the flush at exit would show a traceback
                raise
            return len(data)


def outlive_readers() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # it was closed before the start
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
        elif stream is getattr(sys, f"__{name}__") and os.name == "posix":
            outlet = io.BufferedWriter(_Outlet(stream.fileno()))
            text = io.TextIOWrapper(
                outlet, stream.encoding, "backslashreplace", line_buffering=True
            )
            setattr(sys, name, text)


@contextmanager
def hangup_as_interrupt() -> Iterator[None]:
    """Make SIGHUP and SIGTERM act as Ctrl-C does, after which a command reports what it has.

    Only the first one counts, because a closing terminal sends two.
    """
    received = []

    def interrupt(number: int) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt(signal.Signals(number).name)

    with handling(["SIGHUP", "SIGTERM"], interrupt):
        yield
