"""What a user's Dataset or sampler carries from batch to batch: its generators, and its state."""

import collections
import copy
import random
import types
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from loaderbench.kit.loading import seeds
from loaderbench.kit.loading.failures import CannotResume
from loaderbench.kit.loading.fingerprints import fingerprint

GENERATORS = torch.Generator, np.random.Generator, np.random.RandomState, random.Random
_NOT_SEARCHED = str, int, float, type, types.ModuleType, types.FunctionType, np.ndarray
LONGEST_LIST, MOST_OBJECTS = 64, 1000
"""A longer list holds data. Searching it would be slow, and would copy its pages into a worker."""

_loaded_streams: weakref.WeakSet[Any] = weakref.WeakSet()


def attributes(value: Any) -> Any:
    """No code of the object's runs."""
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def parts(owner: Any, *, but: Any = None) -> Iterator[tuple[str, Any]]:
    """`owner` and the objects inside it, the nearest first, each with its path."""
    waiting, seen = collections.deque([("", owner)]), {id(owner), id(but)}
    while waiting:
        path, value = waiting.popleft()
        yield path, value
        if type(value) not in (dict, list, tuple):
            inside = attributes(value)
        elif len(inside := value) > LONGEST_LIST:
            continue
        for key, part in list(inside.items() if hasattr(inside, "items") else enumerate(inside)):
            is_new = id(part) not in seen and not issubclass(type(part), _NOT_SEARCHED)
            if is_new and len(seen) < MOST_OBJECTS and isinstance(key, str | int):
                seen.add(id(part))
                waiting.append((f"{path}.{key}", part))


def generators(owner: Any, *, but: Any = None) -> dict[str, Any]:
    return {
        path: part
        for path, part in parts(owner, but=but)
        if issubclass(type(part), GENERATORS) and not isinstance(part, random.SystemRandom)
        if not isinstance(part, torch.Generator) or part.device.type == "cpu"
    }


def attributes_fingerprint(owner: Any, *, but: Any = None) -> int:
    """It changes when the owner, or an object in it, counts its passes or shuffles its own list."""
    total, streams = 0, list[str]()
    for path, part in parts(owner, but=but):
        if is_hugging_face_stream(part):  # which starts each pass afresh
            streams.append(f"{path}.")
        if not f"{path}.".startswith(tuple(streams)):
            for value in list(attributes(part).values()):
                total = total if value is but else fingerprint(value, after=total)
    return total


def _without_arrays(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _without_arrays(part) for key, part in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def generator_state(generator: Any) -> Any:
    if isinstance(generator, torch.Generator):
        return seeds.generator_state(generator)
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return _without_arrays(generator.get_state(legacy=False))
    return _without_arrays(generator.bit_generator.state)


def set_generator_state(generator: Any, state: Any) -> None:
    if isinstance(generator, torch.Generator):
        seeds.set_generator_state(generator, state)
    elif isinstance(generator, random.Random):
        generator.setstate((state[0], tuple(state[1]), state[2]))
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.bit_generator.state = state


def has_state(owner: Any) -> bool:
    """Whether it follows the protocol of torchdata's `StatefulDataLoader`."""
    return all(callable(getattr(owner, name, None)) for name in ("state_dict", "load_state_dict"))


def has_epoch(owner: Any) -> bool:
    return hasattr(owner, "set_epoch") and isinstance(getattr(owner, "epoch", None), int)


def load(owner: Any, state: Any) -> None:
    if not has_state(owner):
        raise CannotResume(f"{type(owner).__name__} had a state then, and has no load_state_dict")
    owner.load_state_dict(copy.deepcopy(state))
    _loaded_streams.update(part for _, part in parts(owner) if is_hugging_face_stream(part))


def is_in_state(owner: Any, state: Any) -> bool:
    return fingerprint(owner.state_dict(), whole=True) == fingerprint(state, whole=True)


def load_between_passes(owner: Any, state: Any) -> None:
    """Some iterables start again when they end. Others stay at the end, and then resume there."""
    with suppress(AttributeError):  # it may have no state before its first pass
        if is_in_state(owner, state):
            return
    if hasattr(owner, "__next__"):
        iter(owner)
    load(owner, state)
    if hasattr(owner, "__next__"):
        return
    with seeds.random_state_kept():
        is_empty = next(iter(owner), owner) is owner
    if not is_empty:
        load(owner, state)
    elif not is_in_state(owner, state):
        raise CannotResume(
            f"{type(owner).__name__} gives an empty epoch once it has loaded its state. Let it "
            "reset its position when a pass ends."
        )


def _is_from_hugging_face(value: Any, name: str) -> bool:
    return any(
        (kind.__module__, kind.__name__) == ("datasets.iterable_dataset", name)
        for kind in type(value).__mro__
    )


def is_hugging_face_stream(value: Any) -> bool:
    return _is_from_hugging_face(value, "IterableDataset")


def loses_its_buffer(dataset: Any) -> bool:
    """The state of a shuffled Hugging Face stream leaves out the samples in its buffer."""
    return any(
        _is_from_hugging_face(part, "BufferShuffledExamplesIterable") for _, part in parts(dataset)
    )


def forget_loaded_state(dataset: Any) -> None:
    """A Hugging Face stream would begin every later pass of the same epoch where it resumed."""
    for _, part in parts(dataset) if _loaded_streams else ():
        if is_hugging_face_stream(part) and part in _loaded_streams:
            _loaded_streams.discard(part)
            part.load_state_dict(None)
