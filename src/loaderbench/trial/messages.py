"""The supervisor and a trial exchange these messages, each as one line of JSON."""

import json
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypedDict, get_args

from loaderbench.contract import Settings
from loaderbench.stored.schema import Status

ORDER_VARIABLE = "LOADERBENCH_ORDER"
PREFIX = "bench_"
"""A file that is named without a function stands for its functions with this prefix."""


@dataclass(frozen=True)
class StrategyTask:
    """This task measures a strategy on a prepared folder."""

    runner: ClassVar[str] = "loaderbench.trial.strategy"
    module: str
    folder: str
    bare: bool = False
    distributed: bool = False
    variant: int | None = None
    """This is a place in the module's `VARIANTS`, or None for the module's own strategy."""


@dataclass(frozen=True)
class ScreenTask:
    """This task finds the files of a prepared folder that a strategy gets wrong."""

    runner: ClassVar[str] = "loaderbench.trial.screen"
    distributed: ClassVar[bool] = False
    module: str
    folder: str
    variant: int | None = None


@dataclass(frozen=True)
class Source:
    """A source is a Python file of the user's, and the place where it runs."""

    file: str
    folder: str
    """The code runs with this as its working folder."""
    side: str = ""
    """In a gate, this file describes the side as which the code runs."""


@dataclass(frozen=True)
class SurveyTask:
    """This task lists the functions of a user's file."""

    runner: ClassVar[str] = "loaderbench.trial.building.survey"
    source: Source
    names: list[str]
    """The functions of these names are wanted beside the `bench_*` ones."""
    distributed: bool = False


@dataclass(frozen=True)
class Timing:
    longest_epoch_s: float
    """If an epoch takes longer than this, only a stretch of it is timed."""
    first_batch_samples: int = 0
    """This is the number of samples in the first batch, or 0 if the check has not counted them."""


@dataclass(frozen=True)
class Recording:
    """A recording writes down the samples of a few epochs, in place of timing the loader."""

    folder: str
    seconds: float
    most_samples: int
    """`seconds` and `most_samples` bound each epoch."""
    seed: int = 0
    """Two records with different seeds draw independently in their unseeded epochs."""
    first_epoch_only: bool = False
    least_samples: int = 0
    """At least this many samples of a partly read epoch are kept, to match the reference."""
    whole_is_expected: bool = False
    """If this is true, the reference's epoch ended, so all that is read of a longer one is kept."""
    may_draw_whole: bool = True
    """This is false if the reference's later epochs were cut short."""
    known_fingerprint: int | None = None
    """A first epoch with this fingerprint is the reference's, and then few draws are needed."""


@dataclass(frozen=True)
class Counting:
    """A counting has each rank write down which samples it gets, in a subfolder of its own."""

    folder: str
    seconds: float
    most_samples: int
    """`seconds` and `most_samples` bound each epoch of samples that a rank reads."""
    reads_samples: bool = False
    probe: list[list[int]] = field(default_factory=list)
    """With these batches of indices, a rank reads its sampler whole, and of the data only them."""
    length: int | None = None
    """The probe is for a Dataset of this length."""
    cut: int = 0
    """The loader's state is saved after this many batches of the second epoch, unless it is 0."""
    resumes: str = ""
    """If this names another counting's folder, only the rest of its second epoch is read."""


@dataclass(frozen=True)
class Inspection:
    """An inspection hands the loader to a function, in place of timing it."""

    function: str
    """This is named as `module:function`, and takes the loader, the options and the channel."""


@dataclass(frozen=True, kw_only=True)
class LoaderTask:
    """This task times or records a loader of the user's."""

    distributed: bool = False
    """If this is true, the loader is built on each of the settings' ranks, in a process group."""
    purpose: Timing | Recording | Counting | Inspection = Timing(0)
    rewrites: list[str] = field(default_factory=list)
    """The loader goes through these functions first, each of which is named as `module:function`.

    A rewrite takes the loader, the order's settings and `options`, and returns the next loader.
    """
    options: dict[str, Any] = field(default_factory=dict)
    patched: list[str] = field(default_factory=list)
    """If this names one of the user's files and a copy, the copy runs in that file's place."""


@dataclass(frozen=True)
class FunctionTask(LoaderTask):
    """This task measures the loader that a function of the user's returns."""

    runner: ClassVar[str] = "loaderbench.trial.building.function"
    source: Source
    function: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ScriptTask(LoaderTask):
    """This task measures a loader inside the user's script, when the script first uses it."""

    runner: ClassVar[str] = "loaderbench.contenders.script"
    command: list[str]
    loader: int | None
    """This is the loader's number in the script. None means the loader that trains."""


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
    """This message tells the supervisor that batches are arriving."""


@dataclass(frozen=True)
class Phase:
    """This message says that the trial enters a phase.

    Before `prepare` and `first epoch`, the trial stands still for a reading of its memory.
    """

    name: Literal["your import", "prepare", "first epoch", "timed", "untimed", "check"]


@dataclass(frozen=True)
class Checkpoint:
    """After this message, the trial waits until its queue is full and its memory has been read."""

    name: Literal["first", "last"]


@dataclass(frozen=True)
class StepSize:
    """This message offers a step's number of matrix products. The reply is what all must use."""

    products: int


class Parameter(TypedDict):
    name: str
    required: bool
    default: Any
    """The default is None unless it is a number, a string or a path."""


@dataclass(frozen=True)
class Site:
    """A site is one of the calls in the user's files through which a loader was built."""

    file: str
    line: int
    end: list[int]
    """The call ends at this line and column. The list is empty where Python does not say."""
    is_direct: bool
    """This is true if the call is that of torch's DataLoader itself."""
    is_shared: bool = False
    """This is true if the call has built another loader too."""


class StepRow(TypedDict):
    """A row describes one step of a sample. What could not be found out is None."""

    name: str
    place: str
    seconds: float
    output_bytes: int
    random: bool | None
    depends_on_epoch: bool | None


class Findings(TypedDict, total=False):
    """Findings are what a task has learnt beside its figures."""

    settings: dict[str, Any]
    """These are the settings of the user's own loader, where it is one of torch's."""
    is_dataset: bool
    """This is true if the user's function returned a bare Dataset."""
    on_gpu: bool
    place: list[Any]
    """The place is the file and line of the function. It is for messages, and is not stored."""
    kit_fits: bool
    loaders: list[str]
    """These are all the loaders that the script had made. `loader` numbers the measured one."""
    loader: int
    is_stream: bool
    """This is true if the loader reads an iterable Dataset."""
    has_state: bool
    """This is true if the loader has `state_dict` and `load_state_dict`."""
    dataset_length: int | None
    replicas: int
    """The loader's sampler splits the data into this many parts, by its `num_replicas`."""
    length: int | None
    sites: list[Site]
    is_rebuilt: bool
    """This is true if a library has built the loader anew, whatever class the user's one has."""
    shuffles: bool
    steps: list[StepRow]
    why_no_steps: str
    reads_changing_data: bool
    """This is true if the script changes something that samples are made from, as it trains."""
    has_own_generator: bool
    proposals: list[dict[str, Any]]
    python: str
    """This interpreter has saved the loader, and can load it again."""
    seen: int
    epoch_samples: int
    functions: dict[str, list["Parameter"]]
    installed_copies: dict[str, str]
    """This maps each imported package that pip has copied from a folder to that folder."""
    misread: dict[str, str]
    """This maps the path of each file that a screened strategy gets wrong to the reason."""


@dataclass(frozen=True)
class Found:
    findings: Findings


@dataclass(frozen=True)
class Done:
    status: Status
    reason: str = ""
    figures: dict[str, Any] = field(default_factory=dict)
    """Each figure is under the name of a field of Trial, or of a metric."""


Message = Alive | Phase | Checkpoint | StepSize | Found | Done
_PARTS = (Order, Settings, Source, Timing, Recording, Counting, Inspection, Site)
_TYPES = {kind.__name__: kind for kind in (*get_args(Message), *get_args(Task), *_PARTS)}


def encode(message: Message | Order) -> str:
    return json.dumps(message, default=lambda part: {"@": type(part).__name__, **vars(part)})


def decode(line: str) -> Any:
    """Return the message or order that a line holds.

    Raise ValueError if the line is no JSON, as with the lines that torchrun itself prints.
    """
    return json.loads(line, object_hook=lambda f: _TYPES[f.pop("@")](**f) if "@" in f else f)
