"""A trial's clock leaves out the time for which its supervisor held it still.

The supervisor adds to the held seconds only while the trial is stopped or waits for it. The two
share that one number through a mapped file.
"""

import mmap
import struct
import time
from pathlib import Path

SECONDS = struct.Struct("d")


class RunningClock:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            path.write_bytes(SECONDS.pack(0))
        with path.open("r+b") as file:
            self._held = memoryview(mmap.mmap(file.fileno(), SECONDS.size)).cast("d")

    def __call__(self) -> float:
        while True:
            held = self._held[0]
            now = time.perf_counter()
            if held == self._held[0]:  # otherwise this process was stopped between the readings
                return now - held

    def leave_out(self, seconds: float) -> None:
        self._held[0] += seconds
