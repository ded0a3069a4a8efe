"""This module defines the raw records from which every figure is computed."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from loaderbench.contract import Settings

FORMAT_VERSION = 1
METHOD_VERSION = 2
"""Raise this when a change to the method would move the figures of an unchanged strategy."""
USER_VARIANT = "own"
"""The files of `--data` make the workload's variant of this name."""

Status = Literal["ok", "skipped", "wrong", "failed", "out-of-memory", "timeout"]
Checked = Literal["values", "distribution", "structure"]


@dataclass(frozen=True)
class Case:
    strategy: str
    settings: Settings
    label: str
    """The label is the case's name in tables and in asv. It is the same at every size."""
    arguments: tuple[tuple[str, Any], ...] = ()
    """These are the arguments that `--set` gave to a function of the user's."""
    table: str = ""
    """This is the title of the table of a user's function. Otherwise the settings decide it."""

    def work(self) -> tuple[Any, ...]:
        """Return a key for the case's work. Only cases with equal keys are ranked together."""
        return (self.table,) if self.table else self.settings.work()

    def matches(self, wanted: dict[str, Any]) -> bool:
        fields = asdict(self.settings) | {"strategy": self.strategy}
        return all(
            fields.get(name) in (value if isinstance(value, list) else [value])
            for name, value in wanted.items()
        )


@dataclass(frozen=True)
class Sweep:
    """A sweep is the memory of a process tree at one moment, in bytes."""

    seconds: float
    phase: str
    processes: dict[str, tuple[int, int]]
    """This has each process's proportional anonymous and file-backed memory."""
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
    """A trial is one case, run once in a fresh process tree."""

    label: str
    repeat: int
    status: Status
    reason: str = ""
    epochs: list[tuple[int, float]] = field(default_factory=list)
    """Each pair is the samples and the seconds of one timed stretch."""
    prepare_s: float | None = None
    first_batch_s: float | None = None
    cpu_s: float | None = None
    """This is the CPU time of the whole process tree while the clock ran."""
    meter_cpu_s: float | None = None
    """This is the CPU time of the supervisor while the clock ran."""
    step_s: float | None = None
    """This is the time spent in the training step while the clock ran."""
    peak_bytes: int | None = None
    growth_bytes: int | None = None
    shared_bytes: int | None = None
    file_backed_bytes: int | None = None
    pinned_bytes: int | None = None
    device_bytes: int | None = None
    disk_bytes: int | None = None
    payload_bytes: int | None = None
    mean_error: float | None = None
    """This is the mean absolute difference from the reference, in the reference's units."""
    shuffle: float | None = None
    """This says how far apart neighbouring samples arrive: 1 for a full shuffle, and 0 for none."""
    memory_method: str = ""
    device_method: str = ""
    threads: int | None = None
    other_cores: float | None = None
    """The rest of the machine kept this many cores busy during the trial."""
    wall_s: float = 0
    warnings: list[str] = field(default_factory=list)
    timeline: list[Sweep] = field(default_factory=list)
    found: dict[str, Any] = field(default_factory=dict)
    """This holds what a trial of the user's own loader learnt about that loader."""
    more: dict[str, float] = field(default_factory=dict)
    """This holds the figures that have no field of their own, by the name of their metric."""
    heat: str = ""
    """This names the group of trials that took turns in slices. It is empty for an unbroken one."""
    checked: Checked | None = None
    """This says how far the output of a user's loader was compared with its reference."""
    remark: str = ""
    """The remark says what the check of a user's loader left out, or noticed."""
    account: str = ""
    """The account says which samples an epoch of a user's loader has, and in what order."""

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
    """This record describes the hardware, with nothing that identifies its owner."""

    name: str
    os: str
    arch: str
    cpu: str
    cores: int
    ram_bytes: int
    gpu: str = ""
    driver: str = ""
    fault_s: float = field(default=0, compare=False)
    """A page fault cost this many seconds when the run began. It is 0 if it was not measured."""
    huge_pages: str = field(default="", compare=False)
    allocator_variables: str = field(default="", compare=False)
    """These are the allocator variables that the whole run had, such as THP_MEM_ALLOC_ENABLE=1."""


@dataclass(frozen=True)
class WholeData:
    """This record describes all the files of `--data`, of which a run measures a sample."""

    items: int
    values_per_item: int = 0
    bytes_per_value: int = 0
    """`values_per_item` and `bytes_per_value` size a strategy that holds the data in RAM."""
    has_paths: bool = False
    """This is true if each item is a file."""
    reader_bytes: int = 0
    """A recipe's reader keeps this much, where the run has read a converted sample in its place."""
    reading_bytes: int = 0
    """A recipe's reader takes this much only while it reads."""
    unsampled_bytes: int = 0
    """For patches, a strategy that holds the data needs this much beyond the sample's volumes."""
    items_of_the_sample: int = 0
    """This many patches have as many values as the sample's volumes, and so are one epoch."""


@dataclass(frozen=True)
class Header:
    """A header says what one comparison of one run set out to do, and where."""

    format_version: int
    run: str
    started: str
    comparison: str
    question: str
    workload: str
    definition: str
    """The definition changes with the workload or the method. Only equal ones can be compared."""
    size: str
    custom: bool
    """This is true if `--set` or `--data` changed the grid."""
    data: str
    """The data is named 'generated', or by a fingerprint of the user's files."""
    repeats: int
    baseline: dict[str, Any]
    ceilings: list[str]
    """These strategies show how fast a loader could be at most, and so cannot win."""
    cases: list[Case]
    machine: Machine
    versions: dict[str, str]
    commit: str
    dirty: bool
    notes: list[str]
    functions: dict[str, str] = field(default_factory=dict)
    """In a run of the user's functions, this maps each strategy to its `FILE.py:FUNCTION`.

    Such a run has no workload, and `commit` and `dirty` are those of the user's repository.
    """
    reading: dict[str, Any] = field(default_factory=dict)
    """`--data` was read with these options, in the form in which `recipe` takes them."""
    whole_data: WholeData | None = None
    finding: str = ""
    """Each answer includes this text about the user's files themselves."""
