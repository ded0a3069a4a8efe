"""What the agent writes from inside a process, and `doctor` reads. Each is one line of JSON."""

import json
import time
from dataclasses import dataclass, field
from typing import Any, Literal

FOLDER_VARIABLE = "LOADERBENCH_AGENT"
DOCTOR_VARIABLE = "LOADERBENCH_DOCTOR_PID"


@dataclass
class Record:
    time: float = field(default_factory=time.time, kw_only=True)


@dataclass
class Role(Record):
    name: Literal["main", "worker"]
    number: int = 0
    """Of a worker. Only the first is examined closely, as looking at an object copies its page."""


@dataclass
class Counts:
    """Of one loader. An epoch's first batch, and its end, count as starting, not as waiting."""

    epochs: int = 0
    batches: int = 0
    wait_s: float = 0
    start_s: float = 0
    busy_in_wait_s: float = 0
    busy_in_start_s: float = 0
    """The parts of those two in which the GPU still had work, and which so cost nothing."""
    in_epoch: int = 0
    """The batches of the epoch that is running."""
    drawn: int = 0
    draw_s: float = 0
    """The indices that its sampler gave, and the part of the waits and starts that this took."""

    @property
    def lost_to_waits(self) -> float:
        return self.wait_s - self.busy_in_wait_s

    @property
    def lost_to_starts(self) -> float:
        return self.start_s - self.busy_in_start_s


@dataclass
class State:
    """The counters that the hooks keep."""

    batches: int = 0
    loaders: dict[str, Counts] = field(default_factory=dict)
    waiting_since: float | None = None
    device_bytes: int = 0
    """Of the live tensors on the GPU."""
    fetch_s: float = 0
    """The time in this process's fetches, of which `fetch_cpu_s` was CPU time."""
    copied: dict[str, float] = field(default_factory=dict)
    """By container, the share of its pages that a worker no longer shares."""
    fetch_cpu_s: float = 0
    collecting_s: float = 0
    """The part of `fetch_s` that went to garbage collections."""
    in_model: int = 0
    """How often the script was seen inside a model, its backward pass or its optimizer."""
    waiting_for: str = ""
    """The loader that `waiting_since` refers to."""

    @property
    def progress(self) -> int:
        return self.batches + self.in_model


@dataclass
class Tick(Record):
    state: State = field(default_factory=State)
    anonymous: int = 0
    """`resident`, less the holes in malloc's heap."""
    resident: int = 0
    handles: dict[str, int] = field(default_factory=dict)
    """The number of descriptors and of mappings."""
    commonest: dict[str, str] = field(default_factory=dict)
    """What most of each of those refer to, whenever their number has risen."""
    descriptor_limit: int = 0
    containers: dict[str, tuple[int, float, str] | None] = field(default_factory=dict)
    """Length, bytes and content of each that has changed. None is one that went out of sight."""
    queued_share: float = 0
    """The main thread's wait for a free core, over its CPU time."""
    read_bytes: int = 0
    """By all its read calls so far."""
    has_census: bool = True
    """Whether `containers` and `handles` were looked at, which is too costly for every tick."""
    is_traced: bool = False
    """Whether tracemalloc was running, which can all but stop the script."""


@dataclass
class MappedFile(Record):
    path: str
    bytes: int


@dataclass
class Trace(Record):
    """Bytes gained while tracemalloc ran: in all, in Python objects and in tensors."""

    grown: int
    python: int
    tensors: int
    line: str
    """Where most of the surviving objects were made."""
    collected: int = 0
    """What a garbage collection then freed, and where most of that had been made."""
    garbage_line: str = ""


@dataclass
class Fed(Record):
    """The user's line that made the newest item of a container."""

    name: str
    line: str


@dataclass
class Owned(Record):
    """A container is an attribute of an object that has a `reset()`, such as a metric."""

    name: str


@dataclass
class ByIndex(Record):
    """A container is a dict whose keys are whole numbers."""

    name: str


@dataclass
class Note(Record):
    """What the probe of a cause has seen."""

    cause: str
    fields: dict[str, Any]


@dataclass
class AgentError(Record):
    text: str


@dataclass
class OfLoader(Record):
    name: str


@dataclass
class LoaderFacts(OfLoader):
    dataset: str
    fetches_batches: bool
    workers: int
    prefetch: int
    persistent: bool
    batch_size: int | None
    start_method: str
    length: int = 0
    objects: dict[str, tuple[int, float]] = field(default_factory=dict)
    """Large containers of Python objects: their lengths, and the bytes that a read copies."""
    pickled: dict[str, float] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    """The type of each of `objects` and `pickled`."""
    code: str = ""
    """The line that makes it."""
    threads: int = 0
    """Of a loader that has threads in place of workers."""
    wrappers: int = 0
    """How many `Subset`s stand between it and `dataset`."""
    iterable: bool = False
    shuffles: bool = False
    batches: int = 0
    """Its length, if it has one."""
    splitter: str = ""
    """The class of a DistributedSampler that it draws from, and its `num_replicas`."""
    replicas: int = 0
    split_again_by: str = ""
    """The class that wraps that sampler, if it is not torch's BatchSampler."""
    world_size: int = 1
    sampler: str = "sampler"
    """The class of the innermost one."""


@dataclass
class WorkersStarted(OfLoader):
    pids: list[int]


@dataclass
class EpochEnd(OfLoader):
    batches: int


@dataclass
class Abandoned(OfLoader):
    """This line has asked for a new iterator several times, while the last had barely begun."""

    line: str


@dataclass
class Stale(OfLoader):
    """An attribute has changed in the main process since the persistent workers started."""

    attribute: str
    then: str
    now: str


@dataclass
class Rows(OfLoader):
    """Hashes of the first samples that a rank got while gradients were on."""

    hashes: list[int]


@dataclass
class Pickled(OfLoader):
    bytes: int


@dataclass
class SameOrder(OfLoader):
    """A sampler began an epoch with the same shuffled indices as the last one."""


@dataclass
class LoaderError(OfLoader):
    text: str
    unpicklable: str = ""


@dataclass
class FirstBatch(OfLoader):
    bytes: int
    pools: dict[str, int]
    pinned_bytes: int = 0


@dataclass
class PageableCopy(OfLoader):
    """The time that one batch, which is not pinned, takes to reach the script's GPU."""

    bytes: int
    seconds: float


@dataclass
class Fetch(Record):
    """One of a worker's first few."""

    fingerprint: str
    bytes: int
    generators: dict[str, str]
    pools: dict[str, int]
    owners: dict[str, tuple[str, str, str]] = field(default_factory=dict)
    """By generator: the name and class of what owns it, and the call that reseeds that."""


@dataclass
class StreamRows(Record):
    """Hashes of a worker's first samples, from a stream that never asked which worker it is in."""

    hashes: list[int]


@dataclass
class Mutated(Record):
    """A fetch has changed the values that the Dataset stores under this name."""

    name: str


@dataclass
class FilesMoved(Record):
    names: list[str]


@dataclass
class ProfilerStart(Record):
    line: str
    batches: int


@dataclass
class ProfilerEnd(Record):
    batches: int


def encode(record: Record) -> str:
    return json.dumps(record, default=lambda part: {"@": type(part).__name__, **vars(part)})


def decode(line: bytes) -> Any:
    return json.loads(line, object_hook=lambda f: globals()[f.pop("@")](**f) if "@" in f else f)
