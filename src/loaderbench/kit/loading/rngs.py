"""This module finds the RNGs that a Dataset, a sampler or a collate function refers to."""

import collections
import functools
import gc
import logging
import os
import pathlib
import random
import site
import sys
import sysconfig
import threading
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from loaderbench.kit.loading import seeds
from loaderbench.kit.loading.state import RngStates

_RNGS = (
    torch.Generator,
    np.random.Generator,
    np.random.BitGenerator,
    np.random.RandomState,
    random.Random,
)
_VALUES = str, bytes, int, float, type(None), range, np.generic, torch.Tensor, pathlib.PurePath
_MACHINERY = DataLoader, logging.Logger, threading.Thread, types.FrameType, types.CodeType
_NOT_SEARCHED = *_VALUES, *_MACHINERY, types.ModuleType
_COLLECTIONS = list, tuple, dict, set, frozenset, collections.deque
_LIBRARIES = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)
LARGE = 256
"""A collection with more items is first scanned in bulk, which is much faster if it holds data."""

Children = Iterable[tuple[Any, Any]]


@functools.cache
def _is_standard(module: str | None) -> bool:
    return str(module).partition(".")[0] in sys.stdlib_module_names


def is_users_module(module: str | None) -> bool:
    """Tell whether a module is neither part of Python nor of an installed package."""
    if module == "__main__":
        return True
    file = attributes(sys.modules.get(str(module))).get("__file__") or ""
    is_library = file.startswith(_LIBRARIES) or "site-packages" in file
    return not (is_library or _is_standard(module) or str(module).startswith("loaderbench.kit."))


def attributes(value: Any) -> Any:
    """Return an object's `__dict__`, without running any of its code."""
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    """Yield a code object, and those of the functions and classes that are defined in it."""
    yield code
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from codes_in(inner)


def _names(code: types.CodeType) -> list[str]:
    return [name for one in codes_in(code) for name in one.co_names]


def _named_globals(namespace: dict[str, Any], names: list[str], seen: set[int]) -> Children:
    """Yield the globals of these names, also those in the user's other modules."""
    seen.add(id(namespace))
    for name in names:
        value = namespace.get(name)
        if type(value) is not types.ModuleType:
            yield name, value
        elif id(vars(value)) not in seen and is_users_module(value.__name__):
            inside = _named_globals(vars(value), names, seen)
            yield from ((f"{name}.{key}", part) for key, part in inside)


def _rngs_in(namespace: Any) -> Children:
    kinds = set(filter(_is_rng_type, set(map(type, namespace.values()))))
    return [(name, one) for name, one in namespace.items() if type(one) in kinds] if kinds else []


def _library_rngs(module: str | None) -> Children:
    """Return the RNGs among a library module's globals.

    Following a library's globals any further would search the whole library.
    """
    return [] if _is_standard(module) else _rngs_in(attributes(sys.modules.get(str(module))))


def _of_function(function: types.FunctionType) -> Children:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable has no value yet
            yield name, cell.cell_contents
    yield from [("__defaults__", function.__defaults__), *(function.__kwdefaults__ or {}).items()]
    yield from vars(function).items()
    if is_users_module(module := function.__globals__.get("__name__")):
        yield from _named_globals(function.__globals__, _names(function.__code__), set())
    else:
        yield from _library_rngs(module)


def _of_class(kind: type) -> Children:
    if is_users_module(kind.__module__):
        yield from vars(kind).items()
    elif not _is_standard(kind.__module__):
        yield from _rngs_in(vars(kind))
        yield from _library_rngs(kind.__module__)
    yield "__bases__", kind.__bases__


def _items(value: Any) -> list[Any]:
    """Return the items of a collection, without running the code of a subclass."""
    if issubclass(type(value), np.ndarray):
        return np.asarray(value).ravel().tolist()
    base: Any = next(base for base in _COLLECTIONS if issubclass(type(value), base))
    return list(dict.values(value) if base is dict else base.__iter__(value))


def _children(value: Any) -> Children:
    kind = type(value)
    if kind is types.FunctionType:
        return _of_function(value)
    if issubclass(kind, type):
        return _of_class(value)
    named = attributes(value)
    if issubclass(kind, dict):
        pairs = enumerate(list(dict.items(value)))
        items = [(key if type(key) in (str, int) else at, one) for at, (key, one) in pairs]
    elif issubclass(kind, (*_COLLECTIONS, np.ndarray)):
        items = list(enumerate(_items(value)))
    else:  # Slots, bound methods, partials and iterators show their parts only to the collector.
        items = list(enumerate(one for one in gc.get_referents(value) if one is not named))
    return [*named.items(), *items, ("__class__", kind)]


def _is_rng_type(kind: type) -> bool:
    return issubclass(kind, _RNGS) and not issubclass(kind, random.SystemRandom)


def _classes_of_data(items: list[Any]) -> list[type] | None:
    """Return the classes in `items`, at any depth, or None if more than data is in there."""
    classes: dict[type, None] = {}
    seen: set[int] = set()
    while items:
        kinds = {kind for kind in set(map(type, items)) if not issubclass(kind, (*_VALUES, type))}
        for kind in kinds:
            is_code = any("__call__" in vars(base) for base in kind.__mro__)
            if is_code or issubclass(kind, (*_RNGS, *_NOT_SEARCHED, Dataset)):
                return None
        classes |= dict.fromkeys(sorted(kinds, key=lambda kind: kind.__qualname__))
        items = [one for one in items if type(one) in kinds] if kinds else []
        new = dict(zip(map(id, items), items, strict=True))
        for known in seen.intersection(new):
            del new[known]
        seen.update(new)
        if np.ndarray in kinds and any(type(a) is np.ndarray and a.dtype.hasobject for a in items):
            return None
        items = gc.get_referents(*new.values())
    return list(classes)


class RngSearch:
    """A search follows attributes, items, closures, classes and the globals that code names.

    It remembers the large collections that hold only data. They are therefore scanned once, in the
    main process, and a forked worker does not copy their pages by searching them again.
    """

    def __init__(self) -> None:
        self._data: dict[tuple[int, int], list[type]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return RngSearch, ()

    def _data_classes(self, value: Any) -> list[type] | None:
        if type(value) not in (*_COLLECTIONS, np.ndarray):
            return None
        if (size := value.size if type(value) is np.ndarray else len(value)) <= LARGE:
            return None
        if (key := (id(value), size)) in self._data:
            return self._data[key]
        classes = _classes_of_data(items := _items(value))
        if classes is not None and type(None) not in map(type, items):  # None may be filled later
            self._data[key] = classes
        return classes

    def walk(self, roots: dict[str, Any], but: Any = None) -> Iterator[tuple[str, Any]]:
        """Yield each object that the roots refer to, with its path, the nearest first."""
        seen = {id(one): one for one in (but, *roots.values())}
        waiting = collections.deque(roots.items())
        while waiting:
            path, value = waiting.popleft()
            yield path, value
            kind = type(value)
            if _is_rng_type(kind) or (issubclass(kind, np.ndarray) and not value.dtype.hasobject):
                continue
            if (classes := self._data_classes(value)) is None:
                children = _children(value)
            else:
                children = [(one.__qualname__, one) for one in classes]
            for key, child in children:
                if id(child) not in seen and not issubclass(type(child), _NOT_SEARCHED):
                    seen[id(child)] = child
                    waiting.append((f"{path}.{key}", child))

    def find(self, roots: dict[str, Any], but: Any = None) -> dict[str, Any]:
        """Return the RNGs that the roots refer to, by their paths, except the global ones."""
        global_rngs = set(map(id, seeds.global_rngs()))
        return {
            path: one
            for path, one in self.walk(roots, but)
            if _is_rng_type(type(one)) and id(one) not in global_rngs
            if not isinstance(one, torch.Generator) or one.device.type == "cpu"
        }


def _state_of(rng: Any) -> Any:
    if isinstance(rng, torch.Generator):
        return seeds.generator_state(rng)
    if isinstance(rng, random.Random):
        return rng.getstate()
    if isinstance(rng, np.random.RandomState):
        return seeds.without_arrays(rng.get_state(legacy=False))
    return seeds.without_arrays(getattr(rng, "bit_generator", rng).state)


def states_of(rngs: dict[str, Any]) -> RngStates:
    return {path: _state_of(rng) for path, rng in rngs.items()}


def set_states(rngs: dict[str, Any], states: RngStates) -> None:
    for path in rngs.keys() & states.keys():
        rng, state = rngs[path], states[path]
        if isinstance(rng, torch.Generator):
            seeds.set_generator_state(rng, state)
        elif isinstance(rng, random.Random):
            rng.setstate((state[0], tuple(state[1]), state[2]))
        elif isinstance(rng, np.random.RandomState):
            rng.set_state(state)
        else:
            getattr(rng, "bit_generator", rng).state = state
