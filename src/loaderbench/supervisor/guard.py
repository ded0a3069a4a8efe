"""This module stops a process tree before it takes more RAM than there is."""

from loaderbench.common.units import GIB, MIB, show_bytes
from loaderbench.stored.schema import Status, Sweep
from loaderbench.system import limits
from loaderbench.system.memory.meter import Meter


class Stop(Exception):
    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class RamGuard:
    """This guard stops a process tree before the kernel has to kill it for lack of RAM.

    Its check is cheap enough to run on every tick of the supervisor.
    """

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._reserve = min(max(limits.usable_ram() // 10, 128 * MIB), 4 * GIB)
        self._free_at_sweep = limits.free_ram()[0]
        self._swept: Sweep | None = None

    def check(self, meter: Meter) -> None:
        free, source = limits.free_ram()
        if free < self._reserve:
            meter.sweep()
            used = show_bytes(meter.peak)
            raise Stop("out-of-memory", f"stopped at {used}, as {source} was about to run out")
        if self._limit and meter.sweeps:
            if meter.sweeps[-1] is not self._swept:
                self._swept, self._free_at_sweep = meter.sweeps[-1], free
            elif self._swept.total + self._free_at_sweep - free > self._limit:
                meter.sweep()
            if meter.sweeps[-1].total > self._limit:
                raise Stop("out-of-memory", f"stopped above the limit of {show_bytes(self._limit)}")
