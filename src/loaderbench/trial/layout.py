"""This module finds the samples in a batch of any structure.

A list may hold a batch's fields, as `[x, label]` does, or its samples, as a list of pictures of
different sizes does. The first batch decides which, and later ones are read in the same way.
"""

import dataclasses
import enum
import numbers
import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from loaderbench.kit.loading.wrappers import vars_of

MOST_FIELDS = 64
USUAL_FIELDS = 4
"""With nothing else to go by, a longer list of like things is taken to hold samples."""
DEEPEST = 8
ATOMS = (str, bytes, numbers.Number, np.generic, os.PathLike, enum.Enum, type(None))

Kind = Literal["rows", "columns", "samples", "fields", "whole"]


class Column(NamedTuple):
    name: str
    kind: Kind
    """The kind says how the value holds its samples.

    `columns` is an array with the samples along its second axis, as `pad_sequence` makes. `whole`
    is one value for the whole batch.
    """
    value: Any


def is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_array(value: Any) -> bool:
    return isinstance(value, torch.Tensor | np.ndarray)


def is_lazy_array(value: Any) -> bool:
    """Tell whether a value gives its numbers only when asked, as h5py's and Dask's arrays do."""
    is_eager = is_array(value) or isinstance(value, ATOMS)
    return not is_eager and hasattr(type(value), "__array__") and hasattr(value, "dtype")


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and not hasattr(value, "_fields")


def parts_of(value: Any) -> dict[str, Any] | None:
    """Return what a container holds, by name or by position, or None if it is no container."""
    if is_array(value) or isinstance(value, ATOMS) or is_instance(value, "PIL.Image", "Image"):
        return None
    if is_lazy_array(value):
        return None
    if isinstance(value, Mapping):
        return {str(key): part for key, part in value.items()}
    if isinstance(value, list | tuple):
        names = getattr(value, "_fields", map(str, range(len(value))))
        return dict(zip(names, value, strict=True))
    if dataclasses.is_dataclass(value):
        return {one.name: getattr(value, one.name) for one in dataclasses.fields(value)}
    if is_instance(value, "pandas", "DataFrame"):
        return {str(name): value[name].to_numpy() for name in value}
    if hasattr(value, "to_pydict"):  # Arrow
        return dict(value.to_pydict())
    return None if callable(value) and not hasattr(value, "items") else vars_of(value)


def joined(name: str, part: str) -> str:
    return f"{name}.{part}" if name else part


def _sides(array: Any) -> tuple[int, ...]:
    return (array.size(0),) if getattr(array, "is_nested", False) else tuple(array.shape)


def _sort_of(value: Any) -> Any:
    if is_array(value):
        return type(value), value.dtype, value.ndim
    return (type(value), _sort_of(value[0])) if _is_list(value) and value else type(value)


def _are_alike(values: Any) -> bool:
    filled = (value for value in values if value is not None and (not _is_list(value) or value))
    return len(set(map(_sort_of, filled))) == 1


def _votes(value: Any, depth: int = DEEPEST) -> dict[int, float]:
    """Return the numbers of samples that a value might hold, each with its weight."""
    votes: dict[int, float] = defaultdict(float)
    if is_array(value):
        sides = _sides(value)
        for side, weight in zip(sides, (1, 0.25) if sides[1:] else (2,), strict=False):
            votes[side] += weight
    elif _is_list(value) and _are_alike(value):
        parts = value[:MOST_FIELDS] if depth else [None]
        counts = {_likeliest(part, depth - 1) for part in parts}
        are_pictures = counts <= {1, 3} and len({_sides(p) for p in parts if is_array(p)}) > 1
        if len(counts) > 1 or counts == {0} or are_pictures:
            votes[len(value)] += 2
        else:
            votes[len(value)] += 1.5 if len(value) > USUAL_FIELDS else 0.5
        for count, weight in _votes(parts[0], depth - 1).items():
            votes[count] += min(1, weight) if weight > 0.5 else 0.1
    elif depth:
        for part in (parts_of(value) or {}).values():
            for count, weight in _votes(part, depth - 1).items():
                votes[count] += weight
    return votes


def _likeliest(value: Any, depth: int = DEEPEST) -> int:
    votes = _votes(value, depth)
    return max(filter(None, votes), key=votes.__getitem__, default=0)


def _kind_of(value: Any, count: int) -> Kind:
    if is_array(value):
        sides = _sides(value)
        return "rows" if sides[:1] == (count,) else "columns" if sides[1:2] == (count,) else "whole"
    if _is_list(value):
        if len(value) == count and _are_alike(value):
            has_rows = all(_votes(part).get(count, 0) > 0.5 for part in value[:MOST_FIELDS])
            return "fields" if has_rows and count <= MOST_FIELDS else "samples"
        if all(isinstance(part, ATOMS) for part in value):
            return "samples" if len(value) == count else "whole"
        return "fields" if len(value) <= MOST_FIELDS else "whole"
    return "fields" if parts_of(value) else "whole"


def length_of(column: Column) -> int:
    value = column.value
    sides = _sides(value) if is_array(value) else (len(value),) if _is_list(value) else ()
    axis = int(column.kind == "columns")
    return sides[axis] if column.kind != "whole" and len(sides) > axis else 0


class Layout:
    def __init__(self, first: Any, expected: int = 0) -> None:
        """`expected` is the loader's batch size, where it has one."""
        self._kinds: dict[str, Kind] = {}
        self.first_count = expected if expected and expected in _votes(first) else _likeliest(first)
        columns = list(self.columns(first))
        counted = [column for column in columns if length_of(column)]
        loose = [column.value for column in columns if column.kind == "whole"]
        if expected and self.first_count != expected and any(map(is_array, loose)):
            counted = []  # its arrays disagree, and none has a row for each sample
        has_a_lone_number = any(
            np.ndim(v) == 0 for v in loose if isinstance(v, numbers.Number) or is_array(v)
        )
        self.is_one_sample = not expected and (
            not counted or (len(counted) == 1 and has_a_lone_number)
        )
        if self.is_one_sample or not counted:
            self.first_count, counted = expected or 1, []
            self._kinds = {n: k if k == "fields" else "whole" for n, k in self._kinds.items()}
        plainest = min(counted, key=lambda one: getattr(one.value, "ndim", 1), default=None)
        self._counter = plainest.name if plainest else None
        is_matrix = len(counted) == 1 and getattr(counted[0].value, "ndim", 0) > 1
        self.is_surely_a_batch = not loose and (len(counted) > 1 or is_matrix)

    def columns(self, value: Any, name: str = "") -> Iterator[Column]:
        if name not in self._kinds:
            too_deep = name.count(".") > DEEPEST
            self._kinds[name] = "whole" if too_deep else _kind_of(value, self.first_count)
        if self._kinds[name] == "fields":
            for key, part in (parts_of(value) or {}).items():
                yield from self.columns(part, joined(name, key))
        else:
            yield Column(name, self._kinds[name], value)

    def count(self, columns: list[Column]) -> int:
        lengths = (length_of(column) for column in columns if column.name == self._counter)
        return next(lengths, self.first_count)


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the named parts of one sample. A list of numbers or words is one part."""
    is_plain_list = _is_list(value) and all(isinstance(part, ATOMS) for part in value)
    parts = None if name.count(".") > DEEPEST else parts_of(value)
    if parts is None or (is_plain_list and (not value or _are_alike(value))):
        yield name, value
    else:
        for key, part in parts.items():
            yield from leaves(part, joined(name, key))
