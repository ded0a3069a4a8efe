"""What the supervisor and a trial tell each other. Each message travels as one line of JSON."""

import json
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypedDict, get_args

from loaderbench.contract import Settings
from loaderbench.stored.schema import Status

ORDER_VARIABLE = "LOADERBENCH_ORDER"
PREFIX = "bench_"
"""Of the functions that a bare file stands for."""


@dataclass(frozen=True)
class StrategyTask:
    """Measure a strategy on a prepared folder."""

    runner: ClassVar[str] = "loaderbench.trial.strategy"
    module: str
    folder: str
    bare: bool = False
    distributed: bool = False


@dataclass(frozen=True)
class ScreenTask:
    """Find the files of a prepared folder that a strategy gets wrong."""

    runner: ClassVar[str] = "loaderbench.trial.screen"
    distributed: ClassVar[bool] = False
    module: str
    folder: str


@dataclass(frozen=True)
class Source:
    """A Python file of the user's."""

    file: str
    folder: str
    """The working folder."""
    side: str = ""
    """In a gate, the file that describes the side as which the code runs."""


@dataclass(frozen=True)
class SurveyTask:
    """List the functions of a file."""

    runner: ClassVar[str] = "loaderbench.trial.users.survey"
    distributed: ClassVar[bool] = False
    source: Source
    names: list[str]
    """The names of the functions that are wanted beside the `bench_*` ones."""


@dataclass(frozen=True)
class Timing:
    longest_epoch_s: float
    """Of an epoch that takes longer, only a stretch is timed."""
    first_batch_samples: int = 0
    """Where the check has counted them."""


@dataclass(frozen=True)
class Recording:
    """In place of timing the loader, write down the samples of a few epochs."""

    folder: str
    seconds: float
    most_samples: int
    """These two bound each epoch."""
    seed: int = 0
    """Two records with different seeds draw independently in their unseeded epochs."""
    first_epoch_only: bool = False
    least_samples: int = 0
    """Of an epoch that is not read whole, at least so many are kept, as the reference's were."""
    whole_is_expected: bool = False
    """The reference's epoch has ended, so all that was read of a longer one is kept."""
    may_draw_whole: bool = True
    """This is false if the reference's later epochs were cut short."""
    known_fingerprint: int | None = None
    """A first epoch with this fingerprint is the reference's, and then few draws are needed."""


@dataclass(frozen=True, kw_only=True)
class LoaderTask:
    """Time or record a loader of the user's."""

    distributed: ClassVar[bool] = False
    purpose: Timing | Recording = Timing(0)
    is_tuned: bool = False
    """Whether `tune` will change its settings, for which it has to be one of torch's."""
    as_is: bool = True
    """Otherwise the order's settings take the place of the loader's own."""
    with_kit: bool = False
    """Whether the kit's DataLoader takes the place of torch's."""


@dataclass(frozen=True)
class FunctionTask(LoaderTask):
    """The loader is what a function returns."""

    runner: ClassVar[str] = "loaderbench.trial.users.function"
    source: Source
    function: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ScriptTask(LoaderTask):
    """The loader is measured in the process of the user's script, when that first uses it."""

    runner: ClassVar[str] = "loaderbench.tune.script"
    command: list[str]
    loader: int | None
    """Its number. Without one, it is the one that trains."""


Task = StrategyTask | ScreenTask | SurveyTask | FunctionTask | ScriptTask
"""A task's `runner` is the module whose `run(order, task, channel)` does it."""


@dataclass(frozen=True)
class Order:
    task: Task
    settings: Settings
    scratch: str
    repeat: int
    threads: int
    least_seconds: float
    clock_file: str


@dataclass(frozen=True)
class Alive:
    """Batches are arriving."""


@dataclass(frozen=True)
class Phase:
    """The trial stands still for a reading of its memory before `prepare` and `first epoch`."""

    name: Literal["your import", "prepare", "first epoch", "timed", "untimed", "check"]


@dataclass(frozen=True)
class Checkpoint:
    """The trial stands still until its queue is full and its memory has been read."""

    name: Literal["first", "last"]


@dataclass(frozen=True)
class StepSize:
    """The trial offers its step's number of products, and is told the number that all must use."""

    products: int


class Parameter(TypedDict):
    name: str
    required: bool
    default: Any
    """None unless it is a number, a string or a path."""


class Findings(TypedDict, total=False):
    """What a task learnt beside its figures."""

    settings: dict[str, Any]
    """Of the user's own loader, where it is one of torch's."""
    is_dataset: bool
    """Whether their function returned a bare Dataset."""
    on_gpu: bool
    place: list[Any]
    """The file and line of the function. It is for messages, and is not stored."""
    kind: str
    """The name of its class."""
    kit_fits: bool
    loaders: list[str]
    """All that the script had made, of which `loader` is the number of this one."""
    loader: int
    asks_for_its_worker: bool
    length: int | None
    call: list[str]
    seen: int
    epoch_samples: int
    functions: dict[str, list["Parameter"]]
    installed_copies: dict[str, str]
    """Imported packages that pip has copied from a folder, each with that folder."""
    misread: dict[str, str]
    """Why a screened strategy fails, by the path of the file."""


@dataclass(frozen=True)
class Found:
    findings: Findings


@dataclass(frozen=True)
class Done:
    status: Status
    reason: str = ""
    figures: dict[str, Any] = field(default_factory=dict)
    """By the names of the fields of a Trial, or of metrics."""


Message = Alive | Phase | Checkpoint | StepSize | Found | Done
_PARTS = (Order, Settings, Source, Timing, Recording)
_TYPES = {kind.__name__: kind for kind in (*get_args(Message), *get_args(Task), *_PARTS)}


def encode(message: Message | Order) -> str:
    return json.dumps(message, default=lambda part: {"@": type(part).__name__, **vars(part)})


def decode(line: str) -> Any:
    """Raises ValueError if the line is no JSON, as what torchrun itself prints is not."""
    return json.loads(line, object_hook=lambda f: _TYPES[f.pop("@")](**f) if "@" in f else f)
