"""This module finds what grows in a process, from its containers or else from a trace."""

import itertools
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from loaderbench.common.units import MIB, show_bytes
from loaderbench.doctor import names
from loaderbench.doctor.agent.census import OPAQUE_PREFIX, SECOND_NAME, VIEWS
from loaderbench.doctor.agent.schema import ByIndex, Fed, Owned, Tick, Trace
from loaderbench.doctor.agent.trend import LEAST_LEAK, Series, steady_rate, until_release
from loaderbench.doctor.cause import Sighting
from loaderbench.doctor.evidence import Evidence, Process
from loaderbench.doctor.severity import Severity

LEAST_KEPT = 16 * MIB
LARGE_PLATEAU = 128 * MIB
"""A container that has stopped growing is mentioned if it gained this much in the loop."""
SHORT_SPAN_S = 1.5
"""A container's growth is judged after this many seconds, as lengths, unlike RSS, are exact."""
NO_CYCLE = """\
# itertools.cycle keeps every item. Read the source again for each round:
while True:
    yield from open_source()"""
IN_STEP, LEAST_OPAQUE_BYTES, LEAST_NEW_ITEMS = 0.9, 16 * 1024, 8
"""Opaque items explain a process's growth if their number correlates with it by `IN_STEP`."""
MANY_OPAQUE_ITEMS = 64
Source = Literal["python in main", "python in a worker", "native", "unknown"]


@dataclass
class Container:
    name: str
    process: Process
    holds: str = ""
    lengths: list[tuple[float, float]] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)
    is_estimated: bool = False
    """`is_estimated` is true if the items are opaque, and so sized from the process's growth."""

    @property
    def opaque_kind(self) -> str:
        return self.holds.partition(OPAQUE_PREFIX)[2]

    @property
    def is_hidden(self) -> bool:
        """Return whether no variable of the script reaches the container."""
        return self.holds.startswith("hidden")

    @property
    def is_by_index(self) -> bool:
        return any(one.name == self.name for one in self.process.all(ByIndex))

    @property
    def holds_graphs(self) -> bool:
        return self.holds in ("chain", "graph")

    @property
    def holds_batches(self) -> bool:
        is_batches = self.holds.endswith("batches") and not self.resettable_owner
        return is_batches and max(self.sizes) >= LEAST_KEPT

    @property
    def resettable_owner(self) -> str:
        is_owned = any(one.name == self.name for one in self.process.all(Owned))
        return self.name.rpartition(".")[0] if is_owned else ""

    @property
    def growing(self) -> bool:
        lengths = until_release(self.lengths)
        never_shrank = all(a[1] <= b[1] for a, b in itertools.pairwise(lengths))
        if self.is_estimated and self.process.leak_rate:  # a census of such items can be rare
            return never_shrank and lengths[-1][1] > lengths[(len(lengths) - 1) * 3 // 4][1]
        clocks = lengths, self._by_batches(lengths)
        return never_shrank and any(steady_rate(one, 1, SHORT_SPAN_S) for one in clocks)

    def _by_batches(self, lengths: Series) -> Series:
        """Retime the lengths as if batches came evenly, so that a trace's stall is no plateau."""
        batches = {tick.time: tick.state.batches for tick in self.process.all(Tick)}
        (began, _), (ended, _) = lengths[0], lengths[-1]
        if batches[ended] == batches[began]:
            return []
        each = (ended - began) / (batches[ended] - batches[began])
        return [(batches[time] * each, length) for time, length in lengths]

    @property
    def longest(self) -> float:
        return max(length for _, length in self.lengths)

    @property
    def gain(self) -> float:
        """Return the bytes that the container gained from its first length to its longest."""
        return max(self.sizes) * (1 - self.lengths[0][1] / self.longest) if self.longest else 0

    @property
    def growing_large(self) -> bool:
        return self.growing and self.gain >= LEAST_KEPT

    @property
    def levelled_off(self) -> bool:
        kept = self.lengths[-1][1] == self.longest
        return kept and not self.growing and self.gain >= LARGE_PLATEAU

    @property
    def was_collected(self) -> bool:
        """Return whether the container grew large for a while, and was then emptied or lost."""
        is_gone = self.lengths[-1][0] < self.process.ticks[-1].time - SHORT_SPAN_S
        was_emptied = any(b[1] < a[1] / 2 for a, b in itertools.pairwise(self.lengths))
        rises = sum(b[1] > a[1] for a, b in itertools.pairwise(self.lengths))
        return rises >= 2 and (is_gone or was_emptied) and self.gain >= LARGE_PLATEAU

    @property
    def items_in_64_mib(self) -> int:
        return max(1, int(64 * MIB * self.longest / max(1, *self.sizes)))

    def _fix_by_kind(self) -> str:
        if self.holds == "cached results":
            return f"@functools.lru_cache(maxsize={self.items_in_64_mib})  # about 64 MiB"
        if self.holds == "rows" and "EvalLoopContainer" in self.name:
            return "Trainer(..., preprocess_logits_for_metrics=lambda out, labels: out.argmax(-1))"
        if self.holds == "rows":
            return (
                "# It is joined with each new output. Keep only what you need, such as the argmax."
            )
        if self.is_estimated and self.opaque_kind == VIEWS:
            return "# A slice keeps all of its array alive. Keep part.clone() or part.copy()."
        if self.is_estimated and self.opaque_kind.startswith("matplotlib"):
            return "plt.close(figure)  # after each figure is saved, as pyplot keeps them all"
        if self.is_estimated:
            most = self.items_in_64_mib
            return (
                f"# Close each item when it has been used, and take it out. Keep {most:,} at most."
            )
        return NO_CYCLE if self.holds == "cycled items" else ""

    def sighting(self, conclusion: str, fix: str = "", severity: Severity = "problem") -> Sighting:
        size = f", about {show_bytes(max(self.sizes))}," if max(self.sizes) > MIB else ""
        text = (
            f"it grew from {self.lengths[0][1]:,.0f} to {self.longest:,.0f} items{size} in "
            f"{self.process.name}{conclusion}"
        )
        if self.is_estimated:
            text += f". They are {self.opaque_kind}, whose memory Python does not count"
        trace, where = next(reversed(self.process.all(Trace)), None), self.name
        if fed := [one.line for one in self.process.all(Fed) if one.name == self.name]:
            text += "" if self.holds_batches else f". Its items are made at {fed[0]}"
            where += "" if names.is_code(self.name) else f", fed at {fed[0]}"
        elif trace and trace.line and not self.holds_batches and self.holds != "rows":
            text += f". Most of the new objects are made at {trace.line}"
        explains = self.process.pid if severity == "problem" else None
        fix = self._fix_by_kind() or (fix if names.is_code(self.name) else "")
        rate = self.gain / (self.lengths[-1][0] - self.lengths[0][0]) if self.growing_large else 0
        return Sighting(where, text, severity, growth_of=explains, fix=fix, bytes_per_s=rate)


def _size_opaque_items(process: Process, found: list[Container]) -> None:
    """Charge the growth that nothing else explains to the container that grew in step with it."""
    memory = {tick.time: float(tick.anonymous) for tick in process.all(Tick)}
    for one in found:
        for (time, _), size in zip(one.lengths, one.sizes, strict=True):
            memory[time] -= size - one.sizes[0]
    fits = []
    # A container may be found late, once the process is known to grow.
    least_rise = LEAST_LEAK / 2 if found and process.leak_rate else LEAST_LEAK
    for one in (one for one in found if one.opaque_kind and len(one.lengths) > 3):
        times, lengths = zip(*until_release(one.lengths), strict=True)
        held = [memory[time] for time in times]
        if lengths[-1] - lengths[0] >= LEAST_NEW_ITEMS and held[-1] - held[0] >= least_rise:
            each = statistics.linear_regression(lengths, held).slope
            if each >= LEAST_OPAQUE_BYTES and statistics.correlation(lengths, held) >= IN_STEP:
                is_fed = any(fed.name == one.name for fed in process.all(Fed))
                fits.append(((names.is_code(one.name), is_fed, each), one))
    if fits:
        (*_, each), one = max(fits, key=lambda fit: fit[0])
        one.sizes = [
            s + each * length for s, (_, length) in zip(one.sizes, one.lengths, strict=True)
        ]
        one.is_estimated = True


def containers(process: Process) -> list[Container]:
    """Return a process's containers, each with its lengths and sizes over time.

    A tick lists only what has changed, so each length is carried forward.
    """
    current: dict[str, tuple[int, float, str]] = {}
    found: dict[str, Container] = {}
    times = {tick.time for tick in process.ticks}
    for tick in process.all(Tick):
        current = {name: seen for name, seen in (current | tick.containers).items() if seen}
        if tick.has_census and (tick.time in times or process.is_worker):
            for name, (length, size, holds) in current.items():
                container = found.setdefault(name, Container(name, process))
                container.lengths.append((tick.time, length))
                container.sizes.append(size)
                container.holds = holds or container.holds
    distinct = [one for one in found.values() if one.holds != SECOND_NAME]
    _size_opaque_items(process, distinct)
    return distinct


def opaque_holder(process: Process) -> Container | None:
    return next((one for one in containers(process) if one.is_estimated), None)


def main_containers(evidence: Evidence) -> Iterator[Container]:
    return itertools.chain.from_iterable(map(containers, evidence.mains))


def longest_opaque(process: Process, wanted: Callable[[Container], bool]) -> Container | None:
    found = (one for one in containers(process) if one.opaque_kind and wanted(one))
    return max(found, key=lambda one: one.longest, default=None)


def _suspect(process: Process) -> str:
    """Return a sentence that names a long container of opaque items as a suspect, or ''.

    Open files can each fill a cache while their number stays the same, which proves nothing.
    """
    if not (one := longest_opaque(process, lambda found: found.longest >= MANY_OPAQUE_ITEMS)):
        return ""
    return f". One suspect is {one.name}, which holds {one.longest:,.0f} of {one.opaque_kind}"


def _source(process: Process) -> tuple[Source, Sighting]:
    text = f"{process.name} gains {show_bytes(process.leak_rate * 60)} a minute"

    def sighting(where: str, text: str, severity: Severity = "problem") -> Sighting:
        return Sighting(where, text, severity, growth_of=process.pid, last_resort=True)

    if not process.climb_of(lambda tick: tick.anonymous):
        holes = "all of it holes in malloc's heap, which usually level off"
        return "unknown", sighting(process.name, f"{text}, {holes}", "info")
    trace = next(reversed(process.all(Trace)), None)
    in_python: Source = "python in a worker" if process.is_worker else "python in main"
    if hidden := [c for c in containers(process) if c.is_hidden and c.growing]:
        largest = max(hidden, key=lambda container: container.gain)
        found = largest.sighting(f", which gains {show_bytes(process.leak_rate * 60)} a minute")
        return in_python, replace(found, last_resort=True)
    if trace and trace.grown > MIB:
        if trace.python > trace.grown / 2 and trace.line:
            kept = f"objects allocated at this line held {show_bytes(trace.python)} of it"
            found = sighting(trace.line, f"{text}. In a short trace, {kept}")
            return in_python, found
        if trace.python + trace.tensors < trace.grown / 4:
            held = show_bytes(max(0, trace.python + trace.tensors))
            rest = f"it gained {show_bytes(trace.grown)}, and Python objects and tensors {held}"
            rest += _suspect(process)
            return "native", sighting(process.name, f"{text}. In a short trace, {rest}")
    return "unknown", sighting(process.name, f"growing, cause unknown: {text}")


def traced_to(source: Source, evidence: Evidence) -> Iterator[Sighting]:
    """Yield a last-resort sighting for each growing process whose trace points to this source."""
    growing = (process for process in evidence.judged_processes if process.leak_rate)
    return (sighting for found, sighting in map(_source, growing) if found == source)
