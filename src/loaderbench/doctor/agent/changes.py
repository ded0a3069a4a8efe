"""This module summarizes what a Dataset stores, so that a change to it can be seen."""

import dis
import functools
import types
import zlib
from collections.abc import Iterator
from typing import Any

from . import census, facts
from .batches import is_a, is_plain_tensor

SCALARS = (bool, int, float, str)
READERS = ("__getitem__", "__getitems__", "__iter__")
MACHINERY = ("multiprocessing", "threading", "logging")
MOST_VALUES, MOST_SAMPLES = 4096, 4


def _digest(value: Any) -> str:
    """Return a checksum of an array or a list of plain values, or else ''.

    All zeros give '' too, as a cache begins that way.
    """
    if is_plain_tensor(value) and value.is_cpu and value.is_contiguous():
        value = value.detach().view(-1)[:: max(1, value.numel() // MOST_VALUES)].tolist()
    elif is_a(value, "numpy", "ndarray") and not value.dtype.hasobject:
        value = value.flat[:: max(1, value.size // MOST_VALUES)].tolist()
    if type(value) is list and all(type(one) in SCALARS for one in value[:MOST_VALUES]):
        part = value[:MOST_VALUES]
        return f"{len(value)} values, {zlib.crc32(repr(part).encode()):08x}" if any(part) else ""
    return ""


def _digests(path: str, value: Any, depth: int = 3) -> Iterator[tuple[str, str]]:
    if digest := _digest(value):
        yield path, digest
    elif depth and type(value) in (dict, list, tuple):
        pairs = value.items() if type(value) is dict else enumerate(value)
        for _, (key, part) in zip(range(16), pairs, strict=False):
            yield from _digests(f"{path}/{key}", part, depth - 1)


def stored_samples(dataset: Any, indices: Any) -> dict[str, str]:
    """Return checksums of what a Dataset stores for a few of these samples.

    Each key names the attribute and the position in it.
    """
    dataset, wrappers = facts.unwrapped(dataset)
    if not isinstance(indices, list) or not hasattr(type(dataset), "__len__"):
        return {}
    chosen = [index for index in indices[:MOST_SAMPLES] if type(index) is int]
    for wrapper in wrappers:
        chosen = [int(wrapper.indices[index]) for index in chosen]
    found: dict[str, str] = {}
    for attribute, value in census.attributes(dataset).items():
        is_array = is_a(value, "numpy", "ndarray") or (is_plain_tensor(value) and value.is_cpu)
        if type(value) in (list, tuple, dict) or (is_array and value.ndim):
            for index in chosen:
                if index in value if type(value) is dict else 0 <= index < len(value):
                    name = f"{type(dataset).__name__}.{attribute}/{index}"
                    found.update(_digests(name, value[index]))
    return found


@functools.cache
def _set_while_reading(kind: type) -> frozenset[str]:
    """Return the attributes that a Dataset class assigns while it reads a sample.

    A look at one sample in the main process changes these, and no worker needs to know.
    """
    methods = (getattr(kind, name, None) for name in READERS)
    steps = (s for m in methods if type(m) is types.FunctionType for s in dis.get_instructions(m))
    return frozenset(step.argval for step in steps if step.opname == "STORE_ATTR")


def settings_of(dataset: Any, name: str = "", depth: int = 3) -> dict[str, str]:
    """Describe the numbers, strings and arrays in a Dataset and its parts that workers copy."""
    dataset = facts.unwrapped(dataset)[0]
    kind: Any = type(dataset)
    name, found = name or type(dataset).__name__, {}
    for key, value in census.attributes(dataset).items():
        is_shared = is_plain_tensor(value) and value.is_shared()
        is_view = is_a(value, "numpy", "ndarray") and not value.flags.owndata
        is_machinery = type(value).__module__.startswith(MACHINERY)
        if key in _set_while_reading(kind) or is_shared or is_view:
            continue
        if type(value) in SCALARS:
            found[f"{name}.{key}"] = repr(value)[:60]
        elif digest := _digest(value):
            found[f"{name}.{key}"] = digest
        elif type(value) in (list, tuple) and value:
            found[f"{name}.{key}"] = f"{len(value)} items, the first at {id(value[0]):#x}"
            for place, part in enumerate(value if depth and len(value) <= 16 else []):
                found |= settings_of(part, f"{name}.{key}[{place}]", depth - 1)
        elif depth and not issubclass(type(value), census.OPAQUE) and not is_machinery:
            found |= settings_of(value, f"{name}.{key}", depth - 1)
    return found
