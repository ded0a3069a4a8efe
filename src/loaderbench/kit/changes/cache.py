"""This change keeps the result of a sample's first steps in RAM that all workers share."""

import functools
import time
import warnings
from typing import Any

from loaderbench.kit.loading import seeds
from loaderbench.kit.loading.fingerprints import checksum, sampled
from loaderbench.kit.rewriting.pipeline import (
    INDEX,
    RESULT,
    Change,
    DoesNotFit,
    Pipeline,
    Statement,
    Step,
    Variables,
    needed_by,
    runner_of,
)
from loaderbench.kit.sharing import encoding
from loaderbench.kit.sharing.shared_cache import SharedCache

CHECK_EVERY = 4096
"""A kept sample is made again and compared in each epoch, and after this many hits."""
CHEAP_CHECK_S, CHECK_DUTY = 0.02, 0.02
"""Comparisons that take longer than these seconds may take this share of one worker's time."""


def kept_variables(steps: list[Step], count: int) -> set[str]:
    """Return the variables that the first `count` steps hand on to the others."""
    written = {name for step in steps[:count] for name in step.writes}
    return written & (needed_by(steps[count:]) or {RESULT})


def is_independent(step: Step) -> bool:
    """Tell whether a step has nothing to do with the sample, as one that opens a file once."""
    return isinstance(step, Statement) and not step.reads and not step.writes


def unskippable(steps: list[Step], count: int) -> Step | None:
    """Return one of the first `count` steps that leaves more than its variables for the others."""
    read_later = {name for step in steps[count:] for name in step.relies_on.read}
    for step in steps[:count]:
        changes_state = isinstance(step, Statement) and step.changes_state
        if not is_independent(step) and (changes_state or step.relies_on.assigned & read_later):
            return step
    return None


class _KeptSteps:
    """This class runs a sample's first steps once, and afterwards reads their result."""

    def __init__(self, pipeline: Pipeline, count: int, store: SharedCache) -> None:
        steps = pipeline.steps[:count]
        self._store, self._names = store, kept_variables(pipeline.steps, count)
        self._make = runner_of(steps, is_early=True)
        self._run_independent = runner_of(list(filter(is_independent, steps)))
        self._title = f"the cache of {type(pipeline.dataset).__name__}"
        self._met: set[int] = set()
        self._is_check_due = True

    def _close(self, why: str) -> None:
        self._store.close()
        text = f"{self._title} is no longer used, as {why}. Run `loaderbench tune` again."
        warnings.warn(text, RuntimeWarning, stacklevel=1)

    def _made(self, variables: Variables) -> Variables | None:
        """Run the steps, and return their result unless they drew at random or returned early."""
        before = seeds.random_state()
        self._make(variables)
        if seeds.random_state() != before or (RESULT in variables and RESULT not in self._names):
            return None
        return {name: variables[name] for name in sorted(self._names) if name in variables}

    def _wants_check(self, index: int) -> bool:
        if index in self._met or len(self._met) >= CHECK_EVERY:  # the first means a new epoch
            self._met, self._is_check_due = set(), True
        self._met.add(index)
        return self._is_check_due and time.time() >= self._store.next_check

    def _compare(self, variables: Variables, kept: Variables) -> bool:
        began, self._is_check_due = time.time(), False
        fresh = self._made(variables)
        is_equal = fresh is not None and checksum(encoding.copied(fresh)) == checksum(kept)
        if not is_equal:
            self._close(f"sample {variables[INDEX]} came out differently when it was made again")
        elif (seconds := time.time() - began) > CHEAP_CHECK_S:
            self._store.next_check = began + seconds / CHECK_DUTY
        return is_equal

    def __call__(self, variables: Variables) -> None:
        store, index = self._store, int(variables[INDEX])
        if store.is_closed or not 0 <= index < len(store):
            self._make(variables)
        elif (found := store.look_up(index)) is None:
            self._fill(variables, index)
        elif self._wants_check(index) or not store.trusts(found.writer):
            if self._compare(variables, found.value):
                store.trust(found.writer)
        else:
            self._run_independent(variables)
            variables.update(found.value)

    def _fill(self, variables: Variables, index: int) -> None:
        if self._store.is_full:
            self._make(variables)
        elif (fresh := self._made(variables)) is not None:
            try:
                self._store.put(index, fresh)
            except encoding.CannotEncode as error:
                self._close(f"a sample cannot be stored: {error}")


class Cache(Change):
    """This change keeps what the steps up to `through` give, in at most `ram_gib` GiB.

    The cache fills during the first epoch, once for all workers and ranks of a node. A sample
    whose steps draw from a global random generator is not kept.

    >>> cached = rewritten(photos, Cache(through="Resize", ram_gib=1))
    >>> cached[0][0].equal(cached[0][0])
    True
    """

    label, order = "cache", 100

    def __init__(self, through: str, ram_gib: float) -> None:
        self.through, self.ram_gib = through, ram_gib
        self.store: SharedCache | None = None
        self._dataset: Any = None

    def _store_for(self, pipeline: Pipeline, count: int) -> SharedCache:
        dataset = pipeline.dataset
        if self.store is not None and self._dataset is not dataset:
            raise DoesNotFit("a Cache serves one Dataset: make another for this one")
        if self.store is None:
            described = [type(dataset).__name__, len(dataset), str(pipeline.names()[:count])]
            parts = [*described, *vars(dataset).values()]
            name = functools.reduce(lambda after, part: sampled(part, after=after), parts, 0)
            self.store = SharedCache.per_node(str(name), len(dataset), int(self.ram_gib * 2**30))
            self._dataset = dataset
        return self.store

    def apply(self, pipeline: Pipeline) -> None:
        names = pipeline.names()
        if not self.through or self.through not in names:
            listed = ", ".join(map(repr, filter(None, names)))
            raise DoesNotFit(f"Cache found no step {self.through!r}. The steps are {listed}")
        count = names.index(self.through) + 1
        if needed := unskippable(pipeline.steps, count):
            raise DoesNotFit(f"Cache cannot skip {needed.name!r}, which changes the Dataset")
        for step in pipeline.steps[:count]:
            pipeline.watch.include(step.relies_on)
        kept = _KeptSteps(pipeline, count, self._store_for(pipeline, count))
        writes = frozenset(kept_variables(pipeline.steps, count))
        pipeline.steps[:count] = [Step("Read the cache", frozenset([INDEX]), writes, kept)]
