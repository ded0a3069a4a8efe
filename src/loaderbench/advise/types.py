"""These types describe a measured case, the user's needs and the advice."""

from dataclasses import asdict, dataclass
from typing import Any

WIDEST_RANGE = 4
"""A figure is stated only if the top of its range is within so many times the bottom."""


@dataclass(frozen=True)
class Memory:
    """A measured peak of RAM is split into these parts.

    All but `node_copies` are for one rank, and sizes are in bytes.
    """

    fixed: float
    per_worker: float
    """A worker process or thread takes this many bytes before it holds any data."""
    per_queued_sample: float
    """Each sample of the batches in flight takes this many bytes."""
    slack: float
    """Each process that makes batches takes this much that they do not explain.

    The figure holds at the measured batch size.
    """
    worst_slack: float
    """`worst_slack` is `slack` in the trial with the highest peak, as some heaps fragment more."""
    copies: float
    """The main process holds this many copies of the data, and each worker `worker_copies`."""
    worker_copies: float
    node_copies: float
    per_item: float
    """An item costs this much beside its own bytes, such as for its object or its path."""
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
    """The speed is one rank's mean samples per second, and the two ends of its 99% range."""
    cpu_s_per_sample: float
    serial_s_per_sample: float
    """More cores do not divide this part of `cpu_s_per_sample`."""
    faults_per_sample: float
    scales: bool
    """`scales` is true if more workers can be expected to help on a machine with more cores."""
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
    """The speeds hold for this cost of a page fault, which is 0 if the run did not measure it."""
    version: str
    baseline: str
    payload_per_item: float
    launcher_bytes: float
    """torchrun itself takes this many bytes."""
    strategies_unmeasured: list[str]
    candidates: list[Candidate]
    has_cold_twin: bool = False
    """This is true if the same machine has a model of this data with a cold cache."""


@dataclass(frozen=True)
class Needs:
    ram: int
    cores: int
    gpus: int = 0
    items: int = 0
    """A value of 0 means as measured, here and in `batch_size`, `item_bytes` and `prefetch`."""
    batch_size: int = 0
    step_ms: float = 0
    start_method: str = ""
    item_bytes: int = 0
    prefetch: int = 0
    allow_lossy: bool = False
    epochs: float = 0
    """A value of 0 means so many epochs that a conversion's time does not count."""


@dataclass
class Option:
    """An option is a strategy with its settings, and predictions for the whole machine."""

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
    """`candidate` is the index of the measured case in `Model.candidates`."""

    @property
    def speed_is_known(self) -> bool:
        return self.samples_per_s_range[1] <= WIDEST_RANGE * self.samples_per_s_range[0]

    @property
    def peak_is_known(self) -> bool:
        return self.peak_bytes_range[1] <= WIDEST_RANGE * self.peak_bytes_range[0]

    def stated(self) -> dict[str, Any]:
        """Return the option's fields, with None for each figure that is not known."""
        unknown = [] if self.speed_is_known else ["samples_per_s", "samples_per_s_range"]
        unknown += [] if self.peak_is_known else ["peak_bytes", "peak_bytes_range"]
        return asdict(self) | dict.fromkeys(unknown)


@dataclass
class Advice:
    recommendation: Option | None
    runner_up: Option | None
    nearest: Option | None
    """Where nothing fits, this is the option that needs the least RAM."""
    paragraphs: list[list[str]]
    """Each of the options above that exists has a paragraph: a heading, then sentences."""
    notes: list[str]
    options: list[Option]
    measure_command: str
    """This command measures on the user's machine what the advice predicts."""

    def stated(self) -> dict[str, Any]:
        """Return the fields that `advise --json` writes."""
        chosen = {name: one.stated() for name, one in vars(self).items() if isinstance(one, Option)}
        return vars(self) | chosen | {"options": [option.stated() for option in self.options]}
