"""This module carries messages between a trial and its supervisor."""

import os
import time

from loaderbench.trial.messages import Alive, Checkpoint, Message, Phase, StepSize, encode


class Channel:
    """A channel takes over standard input and output, so that a strategy's prints go to the log."""

    def __init__(self, *, silent: bool = False) -> None:
        self.silent = silent
        """A silent channel sends nothing. Only a node's first rank talks to the supervisor."""
        self._in = os.fdopen(os.dup(0))
        self._out = os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._last = 0.0

    def send(self, message: Message) -> None:
        if not self.silent:
            self._out.write(encode(message) + "\n")
            self._out.flush()
        self._last = time.monotonic()

    def ask(self, message: Phase | Checkpoint | StepSize) -> str:
        """Send a message, stand still until the supervisor has acted, and return its reply."""
        self.send(message)
        return "" if self.silent else self._in.readline()

    def beat(self) -> None:
        """Show progress, so that a slow case is not taken for a hung one."""
        if time.monotonic() - self._last > 0.5:
            self.send(Alive())
