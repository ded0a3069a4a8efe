"""The agent writes these records inside a process, one line of JSON each, for `doctor`."""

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
    """`number` is a worker's id. Only 0 is examined closely, as reading objects copies pages."""


@dataclass
class Counts:
    """These are the counters of one loader.

    An epoch's first batch, and its end, count as starting, not as waiting.
    """

    epochs: int = 0
    batches: int = 0
    wait_s: float = 0
    start_s: float = 0
    busy_in_wait_s: float = 0
    busy_in_start_s: float = 0
    """The GPU still had work in these parts of `wait_s` and `start_s`, so they cost nothing."""
    in_epoch: int = 0
    """The running epoch has delivered this many batches."""
    with_grad: int = 0
    """This many batches came while gradients were on."""
    drawn: int = 0
    draw_s: float = 0
    """The sampler took this part of the waits and starts to give its `drawn` indices."""
    first_draw_s: float = 0
    """The sampler took this much more for the first batch of each epoch."""

    @property
    def lost_to_waits(self) -> float:
        return self.wait_s - self.busy_in_wait_s

    @property
    def lost_to_starts(self) -> float:
        return self.start_s - self.busy_in_start_s


@dataclass
class State:
    """The state holds the counters that the hooks keep."""

    batches: int = 0
    loaders: dict[str, Counts] = field(default_factory=dict)
    waiting_since: float | None = None
    device_bytes: int = 0
    """The live tensors on the GPU take this many bytes."""
    fetch_s: float = 0
    """This process's fetches took this many seconds, of which `fetch_cpu_s` was CPU time."""
    copied: dict[str, float] = field(default_factory=dict)
    """`copied` maps each container to the share of its pages that a worker no longer shares."""
    fetch_cpu_s: float = 0
    collecting_s: float = 0
    """Garbage collections took this part of `fetch_s`."""
    in_model: int = 0
    """The script was seen this many times inside a model, its backward pass or its optimizer."""
    waiting_for: str = ""
    """`waiting_for` is the name of the loader that `waiting_since` refers to."""
    steps: int = 0
    """The script has computed gradients this many times."""
    children: dict[str, int] = field(default_factory=dict)
    """`children` counts the living processes that each line has started, apart from workers."""

    @property
    def progress(self) -> int:
        return self.batches + self.in_model + self.steps


@dataclass
class Tick(Record):
    state: State = field(default_factory=State)
    anonymous: int = 0
    """`anonymous` is `resident`, less the holes in malloc's heap."""
    resident: int = 0
    handles: dict[str, int] = field(default_factory=dict)
    """`handles` holds the number of file descriptors, and that of memory mappings."""
    commonest: dict[str, str] = field(default_factory=dict)
    """`commonest` says what most descriptors or mappings refer to, if their number has risen."""
    descriptor_limit: int = 0
    containers: dict[str, tuple[int, float, str] | None] = field(default_factory=dict)
    """`containers` holds the length, bytes and content of each container that has changed.

    None stands for a container that went out of sight.
    """
    queued_share: float = 0
    """`queued_share` is the main thread's wait for a free core, divided by its CPU time."""
    read_bytes: int = 0
    """All the process's read calls so far have returned this many bytes."""
    has_census: bool = True
    """A census measures `containers` and `handles`, which is too costly for every tick."""
    is_traced: bool = False
    """`is_traced` says whether tracemalloc was running, which can all but stop the script."""


@dataclass
class MappedFile(Record):
    path: str
    bytes: int


@dataclass
class Trace(Record):
    """A trace holds the bytes gained under tracemalloc: in all, in objects and in tensors."""

    grown: int
    python: int
    tensors: int
    line: str
    """Most of the surviving objects were made at this line."""
    collected: int = 0
    """A garbage collection then freed this many bytes, most of them made at `garbage_line`."""
    garbage_line: str = ""


@dataclass
class Garbage(Record):
    """One of Python's own collections has freed this many bytes, and `count` objects of a kind."""

    freed: int
    kind: str
    count: int


@dataclass
class Fed(Record):
    """This record names the user's line that made the newest item of a container."""

    name: str
    line: str


@dataclass
class Owned(Record):
    """This record names a container whose owner has a `reset()`, such as a metric."""

    name: str


@dataclass
class ByIndex(Record):
    """This record names a container that is a dict with whole numbers as its keys."""

    name: str


@dataclass
class Note(Record):
    """A note holds what the probe of a cause has seen."""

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
    """`objects` maps each large container to its length and the bytes that a read copies."""
    pickled: dict[str, float] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    """`kinds` holds the type's name for each entry of `objects` and `pickled`."""
    code: str = ""
    """`code` is the line of code that makes the loader."""
    threads: int = 0
    """`threads` is the number of threads, for a loader that has threads in place of workers."""
    wrappers: int = 0
    """This many `Subset`s stand between the loader and `dataset`."""
    iterable: bool = False
    shuffles: bool = False
    batches: int = 0
    """`batches` is `len(loader)`, or 0 if the loader has no length."""
    splitter: str = ""
    """`splitter` names the DistributedSampler class in use. `replicas` is its `num_replicas`."""
    replicas: int = 0
    split_again_by: str = ""
    """`split_again_by` names what wraps the DistributedSampler, unless it is a BatchSampler."""
    world_size: int = 1
    sampler: str = "sampler"
    """`sampler` names the class of the loader's innermost sampler."""
    rank: int = 0
    split_by: dict[str, int] = field(default_factory=dict)
    """`split_by` holds the `seed`, `epoch` and `rank` of the DistributedSampler."""
    draws_by_chance: bool = False
    """This is true if one of torch's samplers draws with replacement, or only a part."""
    stream_length: int = 0
    """An iterable Dataset declares this length, or none if it is 0."""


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
    """This record names an attribute that has changed since the persistent workers started."""

    attribute: str
    then: str
    now: str


@dataclass
class Rows(OfLoader):
    """This record holds a hash of each field of each sample in one batch."""

    epoch: int
    fields: dict[str, list[int]]
    id_fields: list[str]
    """These fields are strings or whole numbers, which no augmentation changes."""


@dataclass
class Pickled(OfLoader):
    bytes: int


@dataclass
class SameOrder(OfLoader):
    """This record says that an epoch began with the same shuffled indices as the last one."""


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
    """This record holds the time that one batch, not pinned, takes to reach the script's GPU."""

    bytes: int
    seconds: float


@dataclass
class Fetch(Record):
    """This record describes one of a worker's first few fetches."""

    bytes: int
    generators: dict[str, str]
    pools: dict[str, int]
    owners: dict[str, tuple[str, str, str]] = field(default_factory=dict)
    """`owners` maps each RNG to its owner's name and class, and the call to reseed that owner."""


@dataclass
class Mutated(Record):
    """This record names an attribute of the Dataset whose values a fetch has changed."""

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
