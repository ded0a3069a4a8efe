"""A pipeline is the list of steps that make one sample, which pass their variables in a dict."""

import ast
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from loaderbench.kit.rewriting.watching import Watch

if TYPE_CHECKING:
    from loaderbench.kit.rewriting.statements import Scope

Variables = dict[str, Any]
INDEX, RESULT = "_step_index", "_step_result"
"""The first variable holds the sample's index. The pipeline ends once the second is set."""


class DoesNotFit(ValueError):
    """A change needs a step that the Dataset does not have."""


@dataclass(eq=False)
class Step:
    name: str
    """The name is empty for a step that only passes a value on."""
    reads: frozenset[str]
    writes: frozenset[str]
    run: Callable[[Variables], None]
    place: str = ""
    """The place is a statement's file and line, or the full name of a transform's class."""
    relies_on: Watch = field(default_factory=Watch)
    """These are the attributes and the globals on which the step's result depends."""


@dataclass(eq=False, kw_only=True)
class Statement(Step):
    node: ast.stmt
    scope: "Scope"
    changes_state: bool
    """This is true if the statement assigns to the Dataset, or to a global object."""


@dataclass(frozen=True)
class ComposeCall:
    """This class describes one call of a `Compose`, whose arguments are held in `variable`."""

    compose: Any
    variable: str
    passes: Literal["one", "positional", "keywords"]

    def runner(self, transforms: list[Any], *, is_early: bool) -> Callable[[Variables], None]:
        """Return a function that runs some of the transforms, as their `Compose` would.

        Albumentations' `Compose` draws once for itself. An early part leaves that to the last one.
        """
        is_albumentations = type(self.compose).__module__.startswith("albumentations")
        options = {"force_apply": True} if is_early and is_albumentations else {}
        # copy.copy would call Albumentations' __setstate__, which seeds the transforms anew.
        part = object.__new__(type(self.compose))
        vars(part).update(vars(self.compose), transforms=type(self.compose.transforms)(transforms))
        variable, passes = self.variable, self.passes

        def run(variables: Variables) -> None:
            value = variables[variable]
            if passes == "keywords":
                variables[variable] = part(**value, **options)
            else:
                variables[variable] = part(value) if passes == "one" else part(*value)

        return run


@dataclass(eq=False, kw_only=True)
class Transform(Step):
    transform: Any
    call: ComposeCall

    def is_torchvisions(self, *names: str) -> bool:
        """Tell whether this is a named transform of torchvision, applied to a single picture."""
        kind = type(self.transform)
        is_named = kind.__module__.startswith("torchvision.") and kind.__name__ in names
        return is_named and self.call.passes == "one"


@dataclass(eq=False, kw_only=True)
class Replacement(Step):
    """A change has put this step in the place of a transform, or beside it."""

    function: Callable[[Any], Any]
    original: Transform


def replacement(original: Transform, name: str, function: Callable[[Any], Any]) -> Replacement:
    """Return a step that applies `function` to the value that `original` works on."""
    variable = original.call.variable

    def run(variables: Variables) -> None:
        variables[variable] = function(variables[variable])

    fields = original.reads, original.writes, run, original.place, original.relies_on
    return Replacement(name, *fields, function=function, original=original)


def runner_of(steps: list[Step], *, is_early: bool = False) -> Callable[[Variables], None]:
    """Return a function that runs steps, and calls each `Compose` once for its adjacent ones."""
    runs: list[Callable[[Variables], None]] = []
    for _, adjacent in itertools.groupby(steps, lambda step: id(getattr(step, "call", step))):
        group: list[Any] = list(adjacent)
        if isinstance(group[0], Transform):
            runs.append(group[0].call.runner([step.transform for step in group], is_early=is_early))
        else:
            runs.append(group[0].run)

    def run(variables: Variables) -> None:
        for one in runs:
            one(variables)
            if RESULT in variables:
                return

    return run


def needed_by(steps: Iterable[Step]) -> set[str]:
    """Return the variables that steps read before they write them."""
    needed: set[str] = set()
    written: set[str] = set()
    for step in steps:
        needed |= step.reads - written
        written |= step.writes
    return needed


@dataclass
class Pipeline:
    dataset: Any
    steps: list[Step]
    watch: Watch
    """The steps stand for the Dataset only while nothing in this watch has changed."""
    fetch_batch: Callable[[list[int]], list[Any]] | None = None

    def names(self) -> list[str]:
        """Return the name of each step, with a number after a name that has come before."""
        plain = [step.name for step in self.steps]
        counts = (plain[:place].count(name) for place, name in enumerate(plain))
        return [
            f"{name} #{count + 1}" if name and count else name
            for name, count in zip(plain, counts, strict=True)
        ]

    def replace(self, step: Step, *others: Step) -> None:
        place = self.steps.index(step)
        self.steps[place : place + 1] = others
        self.watch.include(step.relies_on)


class Change:
    """A change rewrites a pipeline. Each kind is a file in `loaderbench.kit.changes`."""

    label: ClassVar[str]
    """The label names the change in the table of `tune`."""
    order: ClassVar[int]
    """Changes are applied from the lowest order up. Two of one order are alternatives."""
    rounds: ClassVar[bool] = False
    """This is true if values differ from the Dataset's own by a decoder's rounding."""
    needs_default_collate: ClassVar[bool] = False

    def apply(self, pipeline: Pipeline) -> None:
        """Change the pipeline in place, or raise DoesNotFit."""
        raise NotImplementedError
