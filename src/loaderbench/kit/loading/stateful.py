"""This module reads and loads what a user's Dataset or sampler carries from batch to batch."""

import collections
import pickle
import types
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from loaderbench.kit.loading import seeds
from loaderbench.kit.loading.failures import CannotResume
from loaderbench.kit.loading.fingerprints import checksum, sampled
from loaderbench.kit.loading.rngs import LARGE, attributes

_loaded_streams: weakref.WeakSet[Any] = weakref.WeakSet()
_NO_PARTS = str, int, float, type, types.ModuleType, types.FunctionType


def _parts(owner: Any, *, but: Any = None, enters_streams: bool = True) -> Iterator[Any]:
    """Yield `owner` and the objects in its attributes. A long list must hold iterables."""
    waiting, seen = collections.deque([owner]), {id(owner), id(but)}
    while waiting:
        value = waiting.popleft()
        if not enters_streams and is_hugging_face_stream(value):
            continue
        yield value
        inside = value if type(value) in (dict, list, tuple) else attributes(value)
        inside = inside.values() if hasattr(inside, "values") else inside
        first = next(iter(inside), None)
        if len(inside) > LARGE and not (hasattr(type(first), "__iter__") and attributes(first)):
            continue
        for part in list(inside):
            if id(part) not in seen and not issubclass(type(part), _NO_PARTS):
                seen.add(id(part))
                waiting.append(part)


def attributes_fingerprint(owner: Any, *, but: Any = None) -> int:
    """Return a checksum of an object's attributes, and of those of the objects in it.

    It changes when the owner, or an object in it, counts its passes or shuffles its own list. A
    Hugging Face stream starts each pass afresh, and is left out.
    """
    total = 0
    for part in _parts(owner, but=but, enters_streams=False):
        for value in list(attributes(part).values()):
            total = total if value is but else sampled(value, after=total)
    return total


def has_state(owner: Any) -> bool:
    """Tell whether an object follows the protocol of torchdata's `StatefulDataLoader`."""
    return all(callable(getattr(owner, name, None)) for name in ("state_dict", "load_state_dict"))


def has_epoch(owner: Any) -> bool:
    return hasattr(owner, "set_epoch") and hasattr(getattr(owner, "epoch", None), "__index__")


def state_checksum(*owners: Any) -> int | str:
    try:
        return checksum([owner.state_dict() for owner in owners if has_state(owner)])
    except Exception as error:  # which must not stop a run that never resumes
        return repr(error)


def load(owner: Any, state: bytes) -> None:
    if not has_state(owner):
        raise CannotResume(f"{type(owner).__name__} had a state then, and has no load_state_dict")
    owner.load_state_dict(pickle.loads(state))
    _loaded_streams.update(filter(is_hugging_face_stream, _parts(owner)))


def _is_in_state(owner: Any, state: bytes) -> bool:
    return checksum(owner.state_dict()) == checksum(pickle.loads(state))


def load_between_passes(owner: Any, state: bytes) -> None:
    """Load a state that was saved at the end of a pass, so that the next pass is whole.

    Some iterables start again when they end. Others stay at the end, and then resume there.
    """
    with suppress(AttributeError):  # it may have no state before its first pass
        if _is_in_state(owner, state):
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
    elif not _is_in_state(owner, state):
        raise CannotResume(
            f"{type(owner).__name__} gives an empty epoch once it has loaded its state. Let it "
            "reset its position when a pass ends."
        )


def _is_from_hugging_face(value: Any, name: str) -> bool:
    return any(
        kind.__name__ == name and kind.__module__.startswith("datasets.")
        for kind in type(value).__mro__
    )


def is_hugging_face_stream(value: Any) -> bool:
    return _is_from_hugging_face(value, "IterableDataset")


def loses_its_buffer(dataset: Any) -> bool:
    """Tell whether a Dataset has a Hugging Face shuffle, whose state lacks its buffer."""
    name = "BufferShuffledExamplesIterable"
    return any(_is_from_hugging_face(part, name) for part in _parts(dataset))


def forget_loaded_state(dataset: Any) -> None:
    """Make each Hugging Face stream in a Dataset forget the state that was loaded.

    A Hugging Face stream would begin every later pass of the same epoch where it resumed.
    """
    for part in _parts(dataset) if _loaded_streams else ():
        if is_hugging_face_stream(part) and part in _loaded_streams:
            _loaded_streams.discard(part)
            part.load_state_dict(None)
