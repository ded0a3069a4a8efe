"""What was observed of one run of a script, from inside its processes and from outside."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from loaderbench.probe.trend import Series
from loaderbench.records import Sweep

Record = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    cause: str
    severity: Literal["problem", "info"]
    where: str
    evidence: str
    fix: str


class Process:
    """The probe's records from one process."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.records: defaultdict[str, list[Record]] = defaultdict(list)
        self._offset = 0

    def read_on(self, path: Path) -> None:
        with path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if line.endswith(b"\n"):
                    self._offset += len(line)
                    with suppress(ValueError):
                        record = json.loads(line)
                        self.records[record["kind"]].append(record)

    @property
    def is_worker(self) -> bool:
        return any(record["role"] == "worker" for record in self.records["process"])

    @property
    def name(self) -> str:
        return f"{'a worker' if self.is_worker else 'the main'} process (pid {self.pid})"

    @property
    def last(self) -> Record:
        return (self.records["tick"] or [{}])[-1]

    @property
    def ticks(self) -> list[Record]:
        """From the first batch to the last. What a script does before and after is not the loop."""
        ticks = [tick for tick in self.records["tick"] if tick.get("batches")]
        ended = next((n for n, t in enumerate(ticks) if t["batches"] == self.last["batches"]), 0)
        return ticks[: ended + 1]

    @property
    def span(self) -> float:
        ticks = self.ticks
        return ticks[-1]["time"] - ticks[0]["time"] if ticks else 0

    def series(self, figure: str) -> Series:
        return [(tick["time"], tick[figure]) for tick in self.ticks]

    def latest(self, field_name: str) -> Any:
        return next(
            (t[field_name] for t in reversed(self.records["tick"]) if field_name in t), None
        )


@dataclass
class Loader:
    facts: Record
    main: Process
    generations: list[list[Process]]
    """Its workers, grouped by the epoch that started them."""

    @property
    def name(self) -> str:
        return str(self.facts["name"])

    @property
    def workers(self) -> list[Process]:
        return [worker for generation in self.generations for worker in generation]

    @property
    def counts(self) -> Record:
        return defaultdict(float, self.main.last.get("loaders", {}).get(self.name, {}))

    def own(self, kind: str) -> list[Record]:
        return [record for record in self.main.records[kind] if record["name"] == self.name]

    def share(self, *figures: str) -> float:
        """The share of the loop's wall time that these counters took."""
        ticks = self.main.ticks
        if len(ticks) < 2:
            return 0
        first, last = (tick["loaders"].get(self.name, {}) for tick in (ticks[0], ticks[-1]))
        return min(1.0, sum(last.get(f, 0) - first.get(f, 0) for f in figures) / self.main.span)

    @property
    def wait_per_batch(self) -> float:
        return float(self.counts["wait_s"] / max(1, self.counts["batches"] - self.counts["epochs"]))

    @property
    def fetch_per_batch(self) -> float:
        """Seconds of work in one batch, wherever it is done."""
        if not self.facts["workers"]:
            return self.wait_per_batch
        batches = sum(worker.last.get("batches", 0) for worker in self.workers)
        return sum(w.last.get("fetch_s", 0) for w in self.workers) / batches if batches else 0


@dataclass
class Evidence:
    command: list[str]
    started: float
    cores: int
    free_ram: int
    """Before the script started, and so is `free_shm`."""
    free_shm: int | None
    processes: dict[int, Process] = field(default_factory=dict)
    sweeps: list[Sweep] = field(default_factory=list)
    runnable: list[tuple[float, int]] = field(default_factory=list)
    """Threads that were running or waiting for a core."""
    profiles: dict[str, list[tuple[list[str], int]]] = field(default_factory=dict)
    """By loader: sampled stacks of its fetches, with their counts."""
    stuck: dict[int, tuple[float, str]] = field(default_factory=dict)
    """By main process: when a wait began in which its workers were idle, and their stacks."""
    ended: float = 0
    exit_code: int | None = None
    """None if doctor stopped the script."""

    def read_on(self, folder: Path) -> None:
        for path in folder.glob("*.jsonl"):
            pid = int(path.stem)
            self.processes.setdefault(pid, Process(pid)).read_on(path)

    @property
    def mains(self) -> list[Process]:
        return [process for process in self.processes.values() if process.records["loader"]]

    @property
    def loop_began(self) -> float | None:
        """When the first batch was seen in any main process."""
        return min((main.ticks[0]["time"] for main in self.mains if main.ticks), default=None)

    @property
    def loaders(self) -> list[Loader]:
        return [
            Loader(
                facts,
                main,
                [
                    [self.processes[pid] for pid in record["pids"] if pid in self.processes]
                    for record in main.records["workers"]
                    if record["name"] == facts["name"]
                ],
            )
            for main in self.mains
            for facts in main.records["loader"]
        ]

    @property
    def judged_processes(self) -> list[Process]:
        """The main ones, and each loader's longest-lived worker: the others were cut short."""
        longest = (max(one.workers, key=lambda w: w.span) for one in self.loaders if one.workers)
        return [*self.mains, *longest]
