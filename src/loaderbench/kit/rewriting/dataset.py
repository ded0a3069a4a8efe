"""This module gives a twin of a Dataset, which makes each sample by changed steps."""

import copy
import numbers
import warnings
from typing import Any

from torch.utils.data import IterableDataset, Subset

from loaderbench.kit.rewriting.parsing import pipeline_of
from loaderbench.kit.rewriting.pipeline import (
    INDEX,
    RESULT,
    Change,
    DoesNotFit,
    Pipeline,
    runner_of,
)


def innermost(dataset: Any) -> Any:
    """Return the Dataset below any `Subset`s, which is the one that a change applies to."""
    return innermost(dataset.dataset) if type(dataset) is Subset else dataset


def _has_slots(kind: type) -> bool:
    return any(vars(base).get("__slots__") for base in kind.__mro__)


def changed_pipeline(dataset: Any, changes: tuple[Change, ...]) -> Pipeline:
    kind = type(dataset)
    if isinstance(dataset, IterableDataset) or hasattr(dataset, "__getitems__"):
        raise DoesNotFit(f"{kind.__name__} is not read one index at a time")
    is_built_in = any(base.__module__ == "builtins" for base in kind.__mro__[:-1])
    if is_built_in or not hasattr(dataset, "__dict__") or _has_slots(kind):
        raise DoesNotFit(f"{kind.__name__} does not keep all its state in a __dict__")
    pipeline = pipeline_of(dataset)
    for change in sorted(changes, key=lambda one: one.order):
        change.apply(pipeline)
    return pipeline


class _Reader:
    """A reader runs the changed steps, until the script changes something that they rely on."""

    def __init__(self, dataset: Any, changes: tuple[Change, ...]) -> None:
        self.dataset, self.changes = dataset, changes
        self.pipeline = changed_pipeline(dataset, changes)
        self._run, self._is_outdated = runner_of(self.pipeline.steps), False

    def is_current(self) -> bool:
        if not self._is_outdated and (name := self.pipeline.watch.first_change()):
            self._is_outdated = True
            warnings.warn(
                f"`{name}` has changed since {type(self.dataset).__name__} was rewritten, so it "
                "runs its own steps again. The samples are right, and come more slowly.",
                RuntimeWarning,
                stacklevel=1,
            )
        return not self._is_outdated

    def sample(self, index: Any) -> Any:
        if not (isinstance(index, numbers.Integral) and self.is_current()):
            return self.dataset[index]
        variables = {INDEX: index}
        self._run(variables)
        return variables.get(RESULT)

    def __reduce__(self) -> tuple[Any, ...]:
        return rewritten, (self.dataset, *(self.changes if self.is_current() else ()))


def changes_of(dataset: Any) -> tuple[Change, ...]:
    """Return the changes with which a Dataset was rewritten."""
    reader = getattr(type(innermost(dataset)), "_loaderbench_reader", None)
    return reader.changes if reader else ()


def rewritten(dataset: Any, *changes: Change) -> Any:
    """Return a Dataset with the same samples and attributes, whose steps have these changes.

    `loaderbench tune --patch` writes this call, after it has measured and checked the changes.

    >>> len(rewritten(photos, JoinNormalize())) == len(photos)
    True
    """
    if not changes:
        return dataset
    if type(dataset) is Subset:
        part = copy.copy(dataset)
        part.dataset = rewritten(dataset.dataset, *changes)
        return part
    reader, kind = _Reader(dataset, changes), type(dataset)

    def __getitem__(self: Any, index: Any) -> Any:
        return reader.sample(index)

    members = {
        "__module__": __name__,
        "__getitem__": __getitem__,
        "__reduce_ex__": lambda self, protocol: reader.__reduce__(),
        "__copy__": lambda self: copy.copy(dataset),
        "__new__": lambda cls, *args, **kwargs: kind(*args, **kwargs),
        "_loaderbench_reader": reader,
    }
    if fetch_batch := reader.pipeline.fetch_batch:
        members["__getitems__"] = lambda self, indices: fetch_batch(indices)
    metaclass: Any = type(kind)
    twin: Any = object.__new__(metaclass(kind.__name__, (kind,), members))
    object.__setattr__(twin, "__dict__", vars(dataset))  # so that both see each later change
    return twin
