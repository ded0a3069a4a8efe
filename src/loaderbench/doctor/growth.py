"""Causes of memory, or of open files, that keeps growing."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from loaderbench.doctor.evidence import Evidence, Finding, Process
from loaderbench.doctor.fixes import finding
from loaderbench.probe.census import LONGEST_CHAIN
from loaderbench.probe.trend import LEAST_LEAK, steady_rate
from loaderbench.units import MIB, show_bytes

LEAST_KEPT = 16 * MIB
LEAST_GRAPHS = 100
LEAST_HANDLES = 50
SHORT_SPAN_S = 1.5
"""Lengths are exact where RSS is noisy, so a shorter look at them is enough."""


@dataclass
class Container:
    name: str
    holds: str = ""
    lengths: list[tuple[float, float]] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)

    @property
    def bytes_gained(self) -> float:
        length, first = self.lengths[-1][1], self.lengths[0][1]
        return self.sizes[-1] * (length - first) / length if length else 0

    @property
    def growing(self) -> bool:
        never_shrank = all(
            a[1] <= b[1] for a, b in zip(self.lengths, self.lengths[1:], strict=False)
        )
        return never_shrank and bool(steady_rate(self.lengths, 1, SHORT_SPAN_S))


def _containers(process: Process) -> list[Container]:
    """A tick lists only what has changed, so each length is carried forward."""
    current: dict[str, list] = {}
    found: dict[str, Container] = {}
    times = {tick["time"] for tick in process.ticks}
    for tick in process.records["tick"]:
        current = {name: seen for name, seen in (current | tick["containers"]).items() if seen}
        if tick["time"] in times or process.is_worker:
            for name, (length, size, holds) in current.items():
                container = found.setdefault(name, Container(name))
                container.lengths.append((tick["time"], length))
                container.sizes.append(size)
                container.holds = holds or container.holds
    return list(found.values())


def _longest_climb(container: Container, batches: dict[float, int]) -> tuple[float, int]:
    """The largest rise over three or more ticks in a row, and the batches that it took."""
    best, start = (0.0, 0), 0
    for at, (time, length) in enumerate(container.lengths):
        if at and length <= container.lengths[at - 1][1]:
            start = at
        elif at - start >= 2:
            first_time, first = container.lengths[start]
            best = max(best, (length - first, batches[time] - batches[first_time]))
    return best


def _retained_graph(container: Container, process: Process) -> Finding | None:
    """A sum or list that is reset each epoch still counts: it holds a whole epoch of graphs."""
    rise, steps = _longest_climb(
        container, {t["time"]: t["batches"] for t in process.records["tick"]}
    )
    longest = max(length for _, length in container.lengths)
    a_link_a_step = rise >= LEAST_GRAPHS and steps >= LEAST_GRAPHS / 4 and rise >= 0.9 * steps
    if container.holds == "chain":
        if a_link_a_step or sum(length >= LONGEST_CHAIN for _, length in container.lengths) > 1:
            text = f"its autograd graph grows with each step, to a depth of {longest:,.0f}"
            return finding("retained-graph", container.name, text)
    elif a_link_a_step or (
        container.growing and container.lengths[-1][1] - container.lengths[0][1] >= 16
    ):
        text = f"it grew to {longest:,.0f} tensors, each of which still has its autograd graph"
        return finding("retained-graph", container.name, text)
    return None


def _kept_objects(process: Process, dataset_length: int) -> Iterator[Finding]:
    for container in _containers(process):
        if container.holds in ("chain", "graph") and not process.is_worker:
            yield from filter(None, [_retained_graph(container, process)])
            continue
        first, length = container.lengths[0][1], container.lengths[-1][1]
        text = (
            f"it grew from {first:,.0f} to {length:,.0f} items, about "
            f"{show_bytes(container.sizes[-1])}, in {process.name}"
        )
        whole_epoch = container.sizes[-1] >= 4 * LEAST_KEPT and length >= dataset_length > first
        if process.is_worker:
            if whole_epoch or (container.growing and container.bytes_gained >= LEAST_KEPT):
                yield finding(
                    "worker-cache", container.name, f"{text}, and each worker has its own"
                )
        elif container.holds.endswith("batches") and container.sizes[-1] >= LEAST_KEPT:
            if container.growing or container.holds == "cycled batches":
                yield finding(
                    "retained-batches", container.name, f"{text}. They are the loader's batches"
                )
        elif container.growing and container.bytes_gained >= LEAST_KEPT:
            yield finding("growing-container", container.name, f"{text}, and was still growing")


def _profiler(process: Process) -> Iterator[Finding]:
    total = process.last.get("batches", 0)
    for start in process.records["profiler"]:
        ends = (end for end in process.records["profiler-end"] if end["time"] > start["time"])
        end = next(ends, process.last or start)
        recorded, seconds = end["batches"] - start["batches"], end["time"] - start["time"]
        if recorded >= max(20, total / 2) and seconds >= 2:
            text = f"it has no schedule, and recorded {recorded:,} batches over {seconds:.0f} s"
            yield finding("profiler", start["line"], text)


def leak_rate(process: Process) -> float:
    return steady_rate(process.series("resident"), LEAST_LEAK)


def _unexplained(process: Process) -> Iterator[Finding]:
    if not (rate := leak_rate(process)):
        return
    text = f"{process.name} gains {show_bytes(rate * 60)} a minute"
    if not steady_rate(process.series("anonymous"), LEAST_LEAK):
        holes = "all of it holes in malloc's heap, which usually level off"
        yield finding("unknown", process.name, f"{text}, {holes}", severity="info")
        return
    trace = next(reversed(process.records["trace"]), None)
    if trace and trace["grown"] > MIB:
        if trace["python"] > trace["grown"] / 2 and trace["line"]:
            cause = "worker-cache" if process.is_worker else "growing-container"
            kept = f"objects allocated at this line held {show_bytes(trace['python'])} of it"
            yield finding(cause, trace["line"], f"{text}. In a trace of 2 s, {kept}")
            return
        if trace["python"] + trace["tensors"] < trace["grown"] / 4:
            held = show_bytes(max(0, trace["python"] + trace["tensors"]))
            rest = f"it gained {show_bytes(trace['grown'])}, and Python objects and tensors {held}"
            yield finding("native-leak", process.name, f"{text}. In a trace of 2 s, {rest}")
            return
    yield finding("unknown", process.name, f"growing, cause unknown: {text}")


def _open_files(process: Process) -> Iterator[Finding]:
    limit = process.last.get("descriptor_limit", 0)
    for kind in ("descriptors", "mappings"):
        count, rate = process.last.get(kind, 0), steady_rate(process.series(kind), LEAST_HANDLES, 3)
        if rate or (kind == "descriptors" and count > 0.9 * limit > 0):
            text = f"{process.name} has {count:,} {kind}"
            text += f", and gains {rate * 60:,.0f} a minute" if rate else ""
            text += f". The limit is {limit:,}" if kind == "descriptors" else ""
            yield finding("open-files", process.latest(f"commonest_{kind}"), text)
            return


def _page_cache(process: Process) -> Iterator[Finding]:
    for record in process.records["mapped"][-1:]:
        if record["bytes"] >= 32 * MIB:
            text = f"{show_bytes(record['bytes'])} of it counts in the RSS of {process.name}"
            yield finding("page-cache", record["path"], text, severity="info")


def findings(evidence: Evidence) -> Iterator[Finding]:
    shares = {
        worker.pid: loader.facts.get("length", 0) // loader.facts["workers"]
        for loader in evidence.loaders
        for worker in loader.workers
    }
    for process in evidence.judged_processes:
        named = [*_kept_objects(process, shares.get(process.pid, 0)), *_profiler(process)]
        yield from named or _unexplained(process)
        # A batch from a worker holds a descriptor, so kept batches explain those too.
        yield from (f for f in _open_files(process) if not (named and "/torch_" in f.where))
        yield from _page_cache(process)
