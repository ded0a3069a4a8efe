"""The raw records from which every figure is computed."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from loaderbench.contract import Settings

FORMAT_VERSION = 1
METHOD_VERSION = 2
"""Raise it when a change to the instrument would move the figures of an unchanged strategy."""
USER_VARIANT = "own"
"""The variant of a workload that the files of `--data` make."""

Status = Literal["ok", "skipped", "wrong", "failed", "out-of-memory", "timeout"]
Checked = Literal["values", "distribution", "structure"]


@dataclass(frozen=True)
class Case:
    strategy: str
    settings: Settings
    label: str
    """The case's name in tables and in asv. It is the same at every size."""
    arguments: tuple[tuple[str, Any], ...] = ()
    """What `--set` gave to a function of the user's."""
    table: str = ""
    """For a function of the user's, the title of its table. Otherwise the settings decide it."""

    def work(self) -> tuple[Any, ...]:
        """Cases get ratios and ranks against each other only where this is equal."""
        return (self.table,) if self.table else self.settings.work()

    def matches(self, wanted: dict[str, Any]) -> bool:
        fields = asdict(self.settings) | {"strategy": self.strategy}
        return all(
            fields.get(name) in (value if isinstance(value, list) else [value])
            for name, value in wanted.items()
        )


@dataclass(frozen=True)
class Sweep:
    """The memory of a process tree at one moment, in bytes."""

    seconds: float
    phase: str
    processes: dict[str, tuple[int, int]]
    """Each process's proportional anonymous and file-backed memory."""
    shared: int
    device: int | None = None

    @property
    def anonymous(self) -> int:
        return sum(anonymous for anonymous, _ in self.processes.values())

    @property
    def file_backed(self) -> int:
        return sum(file_backed for _, file_backed in self.processes.values())

    @property
    def total(self) -> int:
        return self.anonymous + self.shared


@dataclass
class Trial:
    """One case, run once in a fresh process tree."""

    label: str
    repeat: int
    status: Status
    reason: str = ""
    epochs: list[tuple[int, float]] = field(default_factory=list)
    """Samples and seconds of each timed stretch."""
    prepare_s: float | None = None
    first_batch_s: float | None = None
    cpu_s: float | None = None
    """CPU time of the whole tree while the clock ran."""
    meter_cpu_s: float | None = None
    """CPU time of the supervisor while the clock ran."""
    step_s: float | None = None
    """Time spent in the consumer's training step while the clock ran."""
    peak_bytes: int | None = None
    growth_bytes: int | None = None
    shared_bytes: int | None = None
    file_backed_bytes: int | None = None
    pinned_bytes: int | None = None
    device_bytes: int | None = None
    disk_bytes: int | None = None
    payload_bytes: int | None = None
    mean_error: float | None = None
    """Mean absolute difference from the reference, in the reference's units."""
    shuffle: float | None = None
    """How far apart neighbours in the data arrive. A perfect shuffle gives 1, and none gives 0."""
    memory_method: str = ""
    device_method: str = ""
    threads: int | None = None
    other_cores: float | None = None
    """Cores that the rest of the machine kept busy during the trial."""
    wall_s: float = 0
    warnings: list[str] = field(default_factory=list)
    timeline: list[Sweep] = field(default_factory=list)
    found: dict[str, Any] = field(default_factory=dict)
    """What a trial of the user's own loader learnt about it."""
    more: dict[str, float] = field(default_factory=dict)
    """Figures that have no field of their own, by the name of their metric."""
    heat: str = ""
    """Trials with the same one were timed in alternating slices. Without one, it ran unbroken."""
    checked: Checked | None = None
    """How far the output of a user's loader was compared with its reference."""
    remark: str = ""
    """What that check left out, or noticed."""

    def figure(self, name: str) -> float | None:
        return getattr(self, name, self.more.get(name))

    def set_figures(self, figures: dict[str, Any]) -> None:
        for name, value in figures.items():
            (vars(self) if name in vars(self) else self.more)[name] = value

    @property
    def samples(self) -> int:
        return sum(samples for samples, _ in self.epochs)

    @property
    def seconds(self) -> float:
        return sum(seconds for _, seconds in self.epochs)

    @property
    def samples_per_s(self) -> float:
        return self.samples / self.seconds


@dataclass(frozen=True)
class Machine:
    """The hardware, with nothing that identifies its owner."""

    name: str
    os: str
    arch: str
    cpu: str
    cores: int
    ram_bytes: int
    gpu: str = ""
    driver: str = ""
    fault_s: float = field(default=0, compare=False)
    """The cost of a page fault when the run began, or 0 if it was not measured."""
    huge_pages: str = field(default="", compare=False)
    allocator_variables: str = field(default="", compare=False)
    """Such as THP_MEM_ALLOC_ENABLE=1, if the whole run had it."""


@dataclass(frozen=True)
class WholeData:
    """The files of `--data`, of which a run measures a sample."""

    items: int
    values_per_item: int = 0
    bytes_per_value: int = 0
    """These two are for a strategy that holds the data in RAM."""
    has_paths: bool = False
    """Whether each item is a file."""
    reader_bytes: int = 0
    """What a recipe's reader keeps, where the run has read a converted sample in its place."""
    reading_bytes: int = 0
    """What that reader takes only until it is done."""
    unsampled_bytes: int = 0
    """For patches, what a strategy that holds the data has beyond the sample's volumes."""
    items_of_the_sample: int = 0
    """The patches that have as many values as those volumes, and so are an epoch of them."""


@dataclass(frozen=True)
class Header:
    """What one comparison of one run set out to do, and where."""

    format_version: int
    run: str
    started: str
    comparison: str
    question: str
    workload: str
    definition: str
    """Changes when the workload or the method does. Only equal definitions can be compared."""
    size: str
    custom: bool
    """Whether `--set` or `--data` changed the grid."""
    data: str
    """'generated', or a fingerprint of the user's files."""
    repeats: int
    baseline: dict[str, Any]
    ceilings: list[str]
    """Strategies that show how fast a loader could be at most, and so cannot win."""
    cases: list[Case]
    machine: Machine
    versions: dict[str, str]
    commit: str
    dirty: bool
    notes: list[str]
    functions: dict[str, str] = field(default_factory=dict)
    """In a run of the user's functions, the `FILE.py:FUNCTION` of each strategy. It then has no
    workload, and `commit` and `dirty` are those of the user's repository."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The options with which `--data` was read, as `recipe` takes them."""
    whole_data: WholeData | None = None
    finding: str = ""
    """What each answer says of the user's files themselves."""
