"""What the adviser knows of a measured case, what the user needs, and what it answers."""

from dataclasses import asdict, dataclass
from typing import Any

WIDEST_RANGE = 4
"""A figure is stated only if the top of its range is within so many times the bottom."""


@dataclass(frozen=True)
class Memory:
    """A measured peak, taken apart. All but `node_copies` is for one rank, in bytes."""

    fixed: float
    per_worker: float
    """A process or a thread, before it holds any data."""
    per_queued_sample: float
    """For each sample of the batches in flight."""
    slack: float
    """What the batches do not explain in each process that makes them, at the measured batch."""
    worst_slack: float
    """The same in the trial with the highest peak. A heap fragments more in some than in others."""
    copies: float
    """Of the data, in the main process. `worker_copies` is for each worker."""
    worker_copies: float
    node_copies: float
    per_item: float
    """What an item costs beside its own bytes, such as its object or its path."""
    worker_per_item: float


@dataclass(frozen=True)
class Candidate:
    workload: str
    strategy: str
    title: str
    avoid_when: str
    on_threads: bool
    lossy: bool
    most_items: int
    params: dict[str, Any]
    speed: tuple[float, float, float]
    """Samples per second of one rank: the mean, and its 99% range."""
    cpu_s_per_sample: float
    serial_s_per_sample: float
    """The part of that which more cores do not divide."""
    faults_per_sample: float
    scales: bool
    """Whether more workers can be expected to help on a machine with more cores."""
    memory: Memory
    conversion_s_per_item: float
    disk_per_item: float
    runs: list[str]


@dataclass(frozen=True)
class Model:
    workload: str
    variant: str
    device: str
    cache: str
    in_ram: bool
    keeps_size: bool
    takes_data: bool
    machine: str
    cores: int
    fault_s: float
    """The cost of a page fault for which the speeds hold, or 0 if the run did not measure it."""
    version: str
    baseline: str
    payload_per_item: float
    launcher_bytes: float
    """What torchrun itself takes."""
    strategies_unmeasured: list[str]
    candidates: list[Candidate]


@dataclass(frozen=True)
class Needs:
    ram: int
    cores: int
    gpus: int = 0
    items: int = 0
    """0 means as measured, and so it does for `batch_size`, `item_bytes` and `prefetch`."""
    batch_size: int = 0
    step_ms: float = 0
    start_method: str = ""
    item_bytes: int = 0
    prefetch: int = 0
    allow_lossy: bool = False
    epochs: float = 0
    """0 means so many that a conversion's time does not count."""


@dataclass
class Option:
    """Figures are for the whole machine."""

    workload: str
    strategy: str
    title: str
    params: dict[str, Any]
    peak_bytes: int
    peak_bytes_range: tuple[int, int]
    samples_per_s: float
    samples_per_s_range: tuple[float, float]
    conversion_s: float
    runs: list[str]
    break_even_epochs: float | None
    candidate: int
    """Its place in the model."""

    @property
    def speed_is_known(self) -> bool:
        return self.samples_per_s_range[1] <= WIDEST_RANGE * self.samples_per_s_range[0]

    @property
    def peak_is_known(self) -> bool:
        return self.peak_bytes_range[1] <= WIDEST_RANGE * self.peak_bytes_range[0]

    def stated(self) -> dict[str, Any]:
        """Its fields, with None for each figure that is not known."""
        unknown = [] if self.speed_is_known else ["samples_per_s", "samples_per_s_range"]
        unknown += [] if self.peak_is_known else ["peak_bytes", "peak_bytes_range"]
        return asdict(self) | dict.fromkeys(unknown)


@dataclass
class Advice:
    recommendation: Option | None
    runner_up: Option | None
    nearest: Option | None
    """Where nothing fits, the option that needs the least RAM."""
    paragraphs: list[list[str]]
    """For each of those that there is: a heading, and then its sentences."""
    notes: list[str]
    options: list[Option]
    measure_command: str
    """It measures on the user's machine what this advice predicts."""

    def stated(self) -> dict[str, Any]:
        """What `advise --json` writes."""
        chosen = {name: one.stated() for name, one in vars(self).items() if isinstance(one, Option)}
        return vars(self) | chosen | {"options": [option.stated() for option in self.options]}
