"""This module runs a pipeline's steps on some samples, twice, and notes what each one does."""

import random
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import psutil
from PIL import Image

from loaderbench.kit.loading import rngs, seeds
from loaderbench.kit.loading.fingerprints import checksum
from loaderbench.kit.rewriting.pipeline import INDEX, RESULT, Pipeline, Step, Variables
from loaderbench.kit.rewriting.pixels import Pixels

LARGEST = 2**30
"""A larger value, such as a whole mapped file, is neither compared nor cached."""
_READS = {"open", "read", "readinto", "readline", "readlines", "pread", "fromfile"}
_ENTROPY = {"urandom", "getrandom"}
OnStep = Callable[[int, Variables], None]


def parts_of(value: Any, depth: int = 6) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple) and depth:
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from parts_of(part, depth - 1)
    else:
        yield value.tensor if isinstance(value, Pixels) else value


def bytes_of(value: Any) -> int:
    """Return the size of a value's contents, without what Python needs to hold them."""

    def size(part: Any) -> int:
        if isinstance(part, Image.Image):
            depth = {"I": 4, "F": 4, "I;16": 2}.get(part.mode, len(part.getbands()))
            return part.width * part.height * depth
        if isinstance(part, bytes | str):
            return len(part)
        with suppress(Exception):  # a sparse tensor does not know
            return int(part.nbytes)
        return 8 if isinstance(part, int | float) else 0

    return sum(map(size, parts_of(value)))


@dataclass
class Cost:
    """A cost has a step's means for one sample."""

    seconds: float = 0
    output_bytes: float = 0
    reading_s: float = 0
    """This part of `seconds` goes to reading files, of which `read_bytes` are read."""
    read_bytes: float = 0
    draws: bool = False
    """This is true if the step has drawn from any random generator."""
    varies: bool = False
    """This is true if the step has made different outputs out of equal inputs."""


@dataclass
class _Calls:
    """This profile function notes the built-in calls that read a file or draw at random."""

    reading_s: float = 0
    draws: bool = False
    _began: list[float] = field(default_factory=list)

    def __call__(self, frame: Any, event: str, called: Any) -> None:
        if event == "c_call":
            owner = getattr(called, "__self__", None)
            self.draws |= called.__name__ in _ENTROPY or isinstance(owner, random.Random)
            if called.__name__ in _READS:
                self._began.append(time.perf_counter())
        elif event.startswith("c_") and called.__name__ in _READS and self._began:
            seconds = time.perf_counter() - self._began.pop()
            self.reading_s += 0 if self._began else seconds


@contextmanager
def _calls_noted() -> Iterator[_Calls]:
    sys.setprofile(calls := _Calls())
    try:
        yield calls
    finally:
        sys.setprofile(None)


def _bytes_read() -> int:
    counters = getattr(psutil.Process(), "io_counters", lambda: None)()
    return int(getattr(counters, "read_chars", 0))


def _outputs(step: Step, variables: Variables) -> list[Any]:
    """Return what a step has assigned or, if it has assigned nothing, may have changed in place."""
    return [variables[name] for name in sorted(step.writes or step.reads) if name in variables]


def _run(step: Step, variables: Variables) -> float:
    """Run a step and return its seconds. A picture that Pillow has only opened is decoded too."""
    began = time.perf_counter()
    step.run(variables)
    for part in parts_of([variables.get(name) for name in step.writes], depth=3):
        if isinstance(part, Image.Image):
            with suppress(OSError, ValueError):  # its file may have been closed unread
                part.load()
    return time.perf_counter() - began


def _mark(step: Step, variables: Variables) -> Any:
    values = [variables.get(name) for name in sorted(step.writes | step.reads)]
    return checksum(values) if bytes_of(values) < LARGEST else None


class Profile:
    """A profile runs each sample under two seeds: first in `watch`, and then in `time`."""

    def __init__(self, pipeline: Pipeline, generators: dict[str, Any]) -> None:
        self.steps, self.costs = pipeline.steps, [Cost() for _ in pipeline.steps]
        self._generators = generators
        self._marks: dict[Any, list[Any]] = {}
        self.samples: list[Any] = []

    def _rng_states(self) -> Any:
        return seeds.random_state(), rngs.states_of(self._generators)

    def _steps_of(self, index: Any, seed: int) -> Iterator[tuple[int, Variables]]:
        seeds.seed_from(seed, repr(index))
        variables = {INDEX: index}
        for number in range(len(self.steps)):
            if RESULT not in variables:
                yield number, variables

    def watch(self, index: Any) -> None:
        """Run a sample for the first time, and note the draws and the reads of each step."""
        marks = self._marks[repr(index)] = []
        for number, variables in self._steps_of(index, 0):
            step, cost = self.steps[number], self.costs[number]
            before, read = self._rng_states(), _bytes_read()
            with _calls_noted() as calls:
                _run(step, variables)
            if calls.reading_s:
                cost.read_bytes += _bytes_read() - read
                cost.reading_s += calls.reading_s
            cost.draws |= calls.draws or self._rng_states() != before
            marks.append(_mark(step, variables))

    def time(self, index: Any, on_step: OnStep | None = None) -> None:
        """Run a sample again, and note each step's time and whether it came out as before."""
        marks, is_alike = iter(self._marks[repr(index)]), True
        variables: Variables = {}
        for number, variables in self._steps_of(index, 1):
            step, cost = self.steps[number], self.costs[number]
            before = self._rng_states()
            cost.seconds += _run(step, variables)
            cost.draws |= self._rng_states() != before
            cost.output_bytes += bytes_of(_outputs(step, variables))
            if is_alike and _mark(step, variables) != next(marks, None):
                cost.varies, is_alike = True, False
            if on_step:
                on_step(number, variables)
        self.samples.append(variables.get(RESULT))

    def finish(self) -> list[Cost]:
        """Turn the sums into means, and return them."""
        for cost in self.costs:
            for name in ("seconds", "output_bytes", "reading_s", "read_bytes"):
                vars(cost)[name] /= len(self.samples)
        return self.costs
