"""This module records memory every half second, however long an exact reading takes."""

import mmap
import time
from contextlib import suppress
from dataclasses import replace

from loaderbench.doctor.evidence import ESTIMATED
from loaderbench.stored.schema import Sweep
from loaderbench.system.memory.meter import CLIMB, QUIET_DUTY, Meter

STEP_S = 0.5
STEADY_SWEEPS = 3
"""Once so many exact readings in a row find no new peak, the next ones are taken less often."""


def _anonymous_rss(pids: list[int]) -> dict[int, int]:
    found = {}
    for pid in pids:
        with suppress(OSError, ValueError), open(f"/proc/{pid}/statm", "rb") as file:
            _, resident, shared = map(int, file.read().split()[:3])
            found[pid] = (resident - shared) * mmap.PAGESIZE
    return found


class Timeline:
    """A timeline estimates memory between exact readings, from the RSS gained since the last."""

    def __init__(self, meter: Meter) -> None:
        self.meter, self._duty = meter, QUIET_DUTY
        self.points: list[Sweep] = []
        self._exact: tuple[Sweep, float, dict[int, int]] | None = None

    def _is_steady(self) -> bool:
        totals = [sweep.total for sweep in self.meter.sweeps]
        earlier, latest = totals[:-STEADY_SWEEPS], totals[-STEADY_SWEEPS:]
        return bool(earlier) and max(latest) < CLIMB * max(earlier)

    def look(self, pids: list[int]) -> None:
        self.meter.poll(self._duty)
        if not self.meter.sweeps:
            return
        if not self._exact or self._exact[0] is not self.meter.sweeps[-1]:
            self._exact = self.meter.sweeps[-1], time.monotonic(), _anonymous_rss(pids)
            self.points.append(self._exact[0])
            self._duty = QUIET_DUTY / 3 if self._is_steady() else QUIET_DUTY
            return
        sweep, read_at, then = self._exact
        seconds = round(sweep.seconds + time.monotonic() - read_at, 3)
        if seconds >= self.points[-1].seconds + STEP_S:
            gains = {p: rss - then[p] for p, rss in _anonymous_rss(pids).items() if then.get(p)}
            own = sweep.processes.get("main", (0, 0))
            first = max(0, own[0] + gains.pop(pids[0], 0)) if pids else 0
            others = max(0, sweep.anonymous - own[0] + sum(gains.values()))
            processes = {"main": (first, own[1]), "others": (others, sweep.file_backed - own[1])}
            self.points.append(
                replace(sweep, seconds=seconds, phase=ESTIMATED, processes=processes)
            )
