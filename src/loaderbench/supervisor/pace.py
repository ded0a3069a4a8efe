"""This module measures the machine's current speed, by work that no library upgrade changes."""

import random
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

from loaderbench.system import limits

TURN_S = 0.02


class PaceProbe:
    """A pace probe has every core decompress the same bytes, between the trials' slices."""

    def __init__(self) -> None:
        self._packed = zlib.compress(bytes(random.Random(0).choices(range(24), k=2**17)))
        self._rounds, self._seconds = 0, 0.0

    def _inflate(self, _: int) -> tuple[int, float]:
        began, rounds = time.perf_counter(), 0
        while time.perf_counter() - began < TURN_S:
            zlib.decompress(self._packed)
            rounds += 1
        return rounds, time.perf_counter() - began

    def take_a_turn(self) -> None:
        cores = limits.usable_cores()
        with ThreadPoolExecutor(cores) as pool:
            for rounds, seconds in pool.map(self._inflate, range(cores)):
                self._rounds += rounds
                self._seconds += seconds

    @property
    def pace(self) -> float:
        """Return the decompressions per second on one core, or 0 before the first turn."""
        return self._seconds and self._rounds / self._seconds
