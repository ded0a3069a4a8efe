"""This module stands in for a model, with a fixed amount of work on the device for each batch."""

from collections import deque
from collections.abc import Callable
from typing import Any

import torch

SIDES = {"cuda": 2048, "cpu": 192}
CALIBRATION_S = 0.1


class Step:
    """A step is matrix products that take `milliseconds`, and longer on a contested device."""

    def __init__(self, milliseconds: float, device: str, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._cuda = device == "cuda"
        self._weights = torch.randn(SIDES[device], SIDES[device], device=device)
        self._out = torch.empty_like(self._weights)
        self._running: deque[tuple[Any, Any]] = deque()
        self._busy = 0.0
        self._least_s = 0.0
        self.products = 1
        """The trials of one run agree on this number, so that each does the same work."""
        self()  # the first product loads the library
        self.take_busy_seconds()
        while True:
            self()
            seconds = self.take_busy_seconds()
            if seconds >= CALIBRATION_S:
                break
            self.products *= 2
        self.products = max(1, round(self.products * milliseconds / 1000 / seconds))
        self._least_s = milliseconds / 1000

    def _work(self) -> None:
        for _ in range(self.products):
            torch.mm(self._weights, self._weights, out=self._out)

    def __call__(self) -> None:
        if not self._cuda:
            began = self._clock()
            self._work()
            while self._clock() - began < self._least_s:  # it was calibrated on a busier machine
                torch.mm(self._weights, self._weights, out=self._out)
            self._busy += self._clock() - began
            return
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        self._work()
        end.record()
        self._running.append((start, end))
        self._wait(leave=1)  # the host runs one step ahead of the device, and no further

    def _wait(self, leave: int) -> None:
        while len(self._running) > leave:
            start, end = self._running.popleft()
            end.synchronize()
            self._busy += start.elapsed_time(end) / 1000

    def take_busy_seconds(self) -> float:
        """Return the time spent in steps since the last call."""
        self._wait(leave=0)
        busy, self._busy = self._busy, 0.0
        return busy
