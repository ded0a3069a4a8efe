"""This module holds what was observed of one run, from inside its processes and from outside."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from loaderbench.check.account import Account
from loaderbench.doctor.agent import schema
from loaderbench.doctor.agent.schema import Counts, LoaderFacts, Tick
from loaderbench.doctor.agent.trend import (
    LEAST_LEAK,
    LEAST_SPAN_S,
    TRACED_AFTER_S,
    Series,
    steady_rate,
    until_release,
)
from loaderbench.stored.schema import Sweep

AnyRecord = TypeVar("AnyRecord", bound=schema.Record)
LoaderRecord = TypeVar("LoaderRecord", bound=schema.OfLoader)
BOTTLENECK = 0.5
"""Loading is the bottleneck if a script waits for data for at least this share of its time."""
STUCK_S = 4
HUNG_S = 10
"""A run that had to be stopped counts as hung after this many final seconds without a batch."""
ESTIMATED = "estimated"
"""This phase marks a point of the timeline that lies between two exact readings."""


@dataclass
class Stall:
    """A stall is a long wait for a batch, with what the process that owed the batch was doing."""

    since: float
    pid: int
    stack: str
    spinning: bool
    on_a_lock: bool
    """`on_a_lock` is true if the process sleeps on a lock, or the kernel does not say on what."""
    sample: str = ""


@dataclass
class SharedSamples:
    """This class counts the samples of an evaluation loader that a training loader has too."""

    evaluation: str
    training: str
    shared: int
    evaluated: int
    examples: list[int]


class Process:
    """This class holds the agent's records from one process."""

    def __init__(self, pid: int, records: Iterable[schema.Record] = ()) -> None:
        self.pid = pid
        self._records: defaultdict[type, list[Any]] = defaultdict(list)
        self._offset = 0
        self.counts_whole = False
        """If true, the process's whole life counts as the loop, as it ended with no sign of one."""
        for record in records:
            self._records[type(record)].append(record)

    def records(self) -> list[schema.Record]:
        return [record for of_one_kind in self._records.values() for record in of_one_kind]

    def read_on(self, path: Path) -> None:
        with path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if line.endswith(b"\n"):
                    self._offset += len(line)
                    with suppress(ValueError):
                        record = schema.decode(line)
                        self._records[type(record)].append(record)

    def all(self, kind: type[AnyRecord]) -> list[AnyRecord]:
        return self._records[kind]

    @property
    def is_worker(self) -> bool:
        return any(role.name == "worker" for role in self.all(schema.Role))

    @property
    def is_examined(self) -> bool:
        return not any(role.number for role in self.all(schema.Role))

    @property
    def name(self) -> str:
        return f"{'a worker' if self.is_worker else 'the main'} process (pid {self.pid})"

    @property
    def last(self) -> Tick:
        return (self.all(Tick) or [Tick()])[-1]

    @property
    def ticks(self) -> list[Tick]:
        """Return the ticks of the training loop, from the first batch to the last step."""
        if self.counts_whole:
            return self.all(Tick)
        last = self.last.state
        ticks = [t for t in self.all(Tick) if t.state.batches]
        if not self.all(LoaderFacts) and not self.is_worker and last.in_model + last.steps > 1:
            ticks = [t for t in self.all(Tick) if t.state.in_model + t.state.steps]
        ended = next((n for n, tick in enumerate(ticks) if tick.state.progress == last.progress), 0)
        return ticks[: ended + 1]

    @property
    def last_batch_at(self) -> float:
        """Return when the process got its last batch, or when it was first seen if it got none."""
        total = self.last.state.batches
        return next((t.time for t in self.all(Tick) if t.state.batches == total), self.last.time)

    @property
    def idle_since(self) -> float:
        """Return when the process last got a batch, ran a model or took a step."""
        total = self.last.state.progress
        return next((t.time for t in self.all(Tick) if t.state.progress == total), self.last.time)

    @property
    def longest_pause_s(self) -> float:
        """Return the longest time without progress after which the process has gone on."""
        firsts = {t.state.progress: t.time for t in reversed(self.all(Tick)) if t.state.steps}
        return max((a - b for a, b in itertools.pairwise(firsts.values())), default=0)

    @property
    def span(self) -> float:
        ticks = self.ticks
        return ticks[-1].time - ticks[0].time if ticks else 0

    def series(self, figure: Callable[[Tick], float]) -> Series:
        return [(tick.time, figure(tick)) for tick in self.ticks]

    def _untraced_series(self, figure: Callable[[Tick], float]) -> Series:
        """Return a figure's series as if the time in and around each trace had never passed."""
        series = [(0.0, 0.0)]
        for before, after in itertools.pairwise(self.ticks):
            if not before.is_traced and not after.is_traced:
                time, value = series[-1]
                series.append(
                    (time + after.time - before.time, value + figure(after) - figure(before))
                )
        return series

    def climb_of(self, figure: Callable[[Tick], float]) -> float:
        """Return a figure's steady rise in bytes a second, or 0.

        A trace that stalls the script must not pass for a plateau.
        """
        rate = steady_rate(until_release(self.series(figure)), LEAST_LEAK)
        if rate or self.span < LEAST_SPAN_S or not any(tick.is_traced for tick in self.ticks):
            return rate
        return steady_rate(until_release(self._untraced_series(figure)), LEAST_LEAK, TRACED_AFTER_S)

    @property
    def leak_rate(self) -> float:
        """Return the rise of the process's memory in bytes a second, or 0 if it is not climbing."""
        return self.climb_of(lambda tick: tick.resident)

    @property
    def device_leak_rate(self) -> float:
        """Return the rise of the process's GPU tensors in bytes a second, or 0 if there is none."""
        return steady_rate(self.series(lambda tick: tick.state.device_bytes), LEAST_LEAK)


@dataclass
class Loader:
    facts: LoaderFacts
    main: Process
    generations: list[list[Process]]
    """`generations` holds the loader's workers, grouped by the epoch that started them."""

    @property
    def name(self) -> str:
        return self.facts.name

    @property
    def place(self) -> str:
        """Return the loader's name, and the line of code that makes it."""
        return f"{self.name}: {self.facts.code}" if self.facts.code else self.name

    @property
    def workers(self) -> list[Process]:
        return [worker for generation in self.generations for worker in generation]

    @property
    def longest_lived_worker(self) -> Process:
        return max(self.workers, key=lambda worker: (worker.is_examined, worker.span))

    def _counts_at(self, tick: Tick) -> Counts:
        return tick.state.loaders.get(self.name, Counts())

    @property
    def counts(self) -> Counts:
        return self._counts_at(self.main.last)

    def all(self, kind: type[LoaderRecord]) -> list[LoaderRecord]:
        return [record for record in self.main.all(kind) if record.name == self.name]

    def share(self, seconds: Callable[[Counts], float]) -> float:
        """Return the share of the loop's wall time that one of the loader's counters took."""
        ticks = self.main.ticks
        if len(ticks) < 2:
            return 0
        first, last = (seconds(self._counts_at(tick)) for tick in (ticks[0], ticks[-1]))
        return min(1.0, max(0.0, last - first) / self.main.span)

    @property
    def waiting_share(self) -> float:
        """Return the share of the loop spent waiting for batches and for epochs to start.

        With a GPU, only the GPU's idle time counts.
        """
        return self.share(lambda counts: counts.lost_to_waits + counts.lost_to_starts)

    @property
    def wait_per_batch(self) -> float:
        return self.counts.wait_s / max(1, self.counts.batches - self.counts.epochs)

    @property
    def fetch_per_batch(self) -> float:
        """Return the seconds of work in one batch, wherever that work is done."""
        if not self.facts.workers:
            return self.wait_per_batch * max(1, self.facts.threads)
        batches = sum(worker.last.state.batches for worker in self.workers)
        return sum(w.last.state.fetch_s for w in self.workers) / batches if batches else 0

    @property
    def step_s(self) -> float:
        """Return the seconds that the script spends on one batch, apart from waiting for data."""
        ticks = self.main.ticks
        batches = ticks[-1].state.batches - ticks[0].state.batches if ticks else 0
        return self.main.span * (1 - self.waiting_share) / batches if batches else 0

    @property
    def fetchers(self) -> list[Process]:
        """Return the processes in which the loader's Dataset is read."""
        return self.workers if self.facts.workers else [self.main]

    def share_of_fetching(self, seconds: Callable[[Tick], float]) -> float:
        total = sum(process.last.state.fetch_s for process in self.fetchers)
        return sum(seconds(process.last) for process in self.fetchers) / total if total else 0

    @property
    def blocked_share(self) -> float:
        """Return the share of a fetch in which its process neither runs nor queues for a core."""
        running = self.share_of_fetching(lambda t: t.state.fetch_cpu_s * (1 + t.queued_share))
        return max(0, 1 - running) if running else 0

    @property
    def batch_bytes(self) -> int:
        fetched = (fetch.bytes for worker in self.workers for fetch in worker.all(schema.Fetch))
        return max([*fetched, *(one.bytes for one in self.all(schema.FirstBatch))], default=0)

    @property
    def fetch_per_sample(self) -> float:
        return self.fetch_per_batch / (self.facts.batch_size or 1)


@dataclass
class Evidence:
    command: list[str]
    started: float
    cores: int
    free_ram: int
    """`free_ram` and `free_shm` are the bytes that were free before the script started."""
    free_shm: int | None
    processes: dict[int, Process] = field(default_factory=dict)
    sweeps: list[Sweep] = field(default_factory=list)
    runnable: list[tuple[float, int]] = field(default_factory=list)
    """Each pair is a time, and the number of threads that were running or waiting for a core."""
    profiles: dict[str, list[tuple[list[str], int]]] = field(default_factory=dict)
    """`profiles` maps each loader's name to sampled stacks of its fetches, with their counts."""
    stuck: dict[int, Stall] = field(default_factory=dict)
    """`stuck` maps the pid of a main process to its latest stall."""
    own_code: dict[str, str] = field(default_factory=dict)
    """`own_code` maps each user frame in `profiles` and `stuck` to the code on its line."""
    ended: float = 0
    exit_code: int | None = None
    """The exit code is None if doctor stopped the script."""
    by_indices: dict[str, Account] = field(default_factory=dict)
    """`by_indices` maps a loader's name to the account of its samplers, on all ranks."""
    unlike_datasets: list[str] = field(default_factory=list)
    """The ranks of these loaders hold different samples under one index."""
    shared_samples: list[SharedSamples] = field(default_factory=list)
    steps: list[dict[str, Any]] = field(default_factory=list)
    """These are the steps of a sample of a slow training loader, as `tune` gives them."""

    def read_on(self, folder: Path) -> None:
        for path in folder.glob("*.jsonl"):
            pid = int(path.stem)
            self.processes.setdefault(pid, Process(pid)).read_on(path)

    @property
    def mains(self) -> list[Process]:
        """Return the main processes: those with a loader, or else those with a training loop."""
        with_loader = [process for process in self.processes.values() if process.all(LoaderFacts)]
        return with_loader or [p for p in self.processes.values() if p.ticks and not p.is_worker]

    def notes(self, cause: str) -> list[dict[str, Any]]:
        """Return what the probe of this cause has noted in all processes, the earliest first."""
        notes = (note for one in self.processes.values() for note in one.all(schema.Note))
        return [n.fields for n in sorted(notes, key=lambda note: note.time) if n.cause == cause]

    def settle(self) -> None:
        """Count the whole life of a script that ended with no loader or model as its loop.

        Call this once all records are read.
        """
        if self.exit_code is not None and not self.mains:
            for process in self.processes.values():
                process.counts_whole = True

    @property
    def silent_s(self) -> float:
        """Return the seconds from the last batch or step until doctor stopped the script, or 0."""
        if self.exit_code is not None or not self.mains:
            return 0
        if not self.loaders:
            return self.ended - max(main.idle_since for main in self.mains)
        return self.ended - max(main.last_batch_at for main in self.mains)

    def stall_of(self, loader: "Loader") -> Stall | None:
        """Return a wait for this loader that timed out, or lasted unusually long and to the end."""
        stall, state = self.stuck.get(loader.main.pid), loader.main.last.state
        if not stall or state.waiting_for != loader.name:
            return None
        timed_out = any("timed out" in error.text for error in loader.all(schema.LoaderError))
        least = max(HUNG_S if stall.spinning else STUCK_S, 10 * loader.fetch_per_batch)
        lasted = state.waiting_since == stall.since and self.ended - stall.since >= least
        return stall if timed_out or lasted else None

    @property
    def rank_groups(self) -> list[list["Loader"]]:
        """Group the loaders of all processes by the line of code that made them, in rank order."""
        by_name: defaultdict[str, list[Loader]] = defaultdict(list)
        for loader in sorted(self.loaders, key=lambda one: one.facts.rank):
            by_name[loader.name].append(loader)
        return list(by_name.values())

    @property
    def training_ranks(self) -> list["Loader"]:
        """Return each rank's loader that gave the most batches with gradients on, or none."""

        def batches(ranks: list[Loader]) -> tuple[int, int]:
            return ranks[0].counts.with_grad, ranks[0].counts.batches

        ranks = max(self.rank_groups, key=batches, default=[])
        return ranks if ranks and ranks[0].facts.world_size > 1 else ranks[:1]

    @property
    def runnable_threads(self) -> float:
        """Return the mean number of runnable threads in the loop, or 0 if it was too short."""
        began = self.loop_began or self.ended
        counts = [count for time, count in self.runnable if time > began]
        return statistics.fmean(counts) if len(counts) >= 8 else 0

    @property
    def uses_device(self) -> bool:
        return any(main.last.state.device_bytes for main in self.mains)

    @property
    def loop_began(self) -> float | None:
        """Return the time at which the first batch was seen in any main process."""
        return min((main.ticks[0].time for main in self.mains if main.ticks), default=None)

    @property
    def loaders(self) -> list[Loader]:
        return [
            Loader(
                facts,
                main,
                [
                    [self.processes[pid] for pid in record.pids if pid in self.processes]
                    for record in main.all(schema.WorkersStarted)
                    if record.name == facts.name
                ],
            )
            for main in self.mains
            for facts in main.all(LoaderFacts)
        ]

    @property
    def judged_processes(self) -> list[Process]:
        """Return the main processes, and each loader's longest-lived worker.

        The other workers were cut short.
        """
        return [*self.mains, *(one.longest_lived_worker for one in self.loaders if one.workers)]
