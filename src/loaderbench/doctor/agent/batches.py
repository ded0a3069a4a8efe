"""This module inspects a batch of any structure."""

import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

MOST_HASHED = 256
"""About this many values of a sample's field go into its hash."""
MOST_FIELDS, LONGEST_RECORD = 32, 8


def is_a(value: Any, module: str, name: str) -> bool:
    """Test as `isinstance` does, without importing the library or running the object's code."""
    kind = getattr(sys.modules.get(module), name, None)
    return isinstance(kind, type) and kind in type(value).__mro__


def is_tensor(value: Any) -> bool:
    return is_a(value, "torch", "Tensor")


def is_plain_tensor(value: Any) -> bool:
    """Return whether a value is a tensor that can be sliced: neither sparse nor jagged."""
    return is_tensor(value) and value.layout is sys.modules["torch"].strided and not value.is_nested


def is_array(value: Any) -> bool:
    return is_plain_tensor(value) or is_a(value, "numpy", "ndarray")


def leaves(value: Any, depth: int = 4) -> Iterator[Any]:
    if depth and issubclass(type(value), Mapping | list | tuple):
        for part in islice(value.values() if isinstance(value, Mapping) else value, 1024):
            yield from leaves(part, depth - 1)
    else:
        yield value


def fields_of(
    value: Any, path: str = "", depth: int = 3, *, containers: bool = False
) -> Iterator[tuple[str, Any]]:
    """Yield the parts of a sample or a batch, each with the index that reaches it."""
    parts: Iterable[tuple[Any, Any]] | None = None
    if depth and isinstance(value, Mapping):
        parts = islice(value.items(), MOST_FIELDS)
    elif depth and isinstance(value, list | tuple) and len(value) <= LONGEST_RECORD:
        parts = enumerate(value)
    if parts is None or containers:
        yield path, value
    for key, part in parts or ():
        yield from fields_of(part, f"{path}[{key!r}]", depth - 1, containers=containers)


def tensor_bytes(batch: Any) -> int:
    return sum(
        leaf.numel() * leaf.element_size() for leaf in filter(is_plain_tensor, leaves(batch))
    )


def rows_of(batch: Any) -> int:
    """Return the length that all the arrays or lists of strings of a batch share, or else 0."""
    arrays = (x for x in leaves(batch) if is_tensor(x) or is_a(x, "numpy", "ndarray"))
    lengths = {
        (array.size(0) if is_tensor(array) else len(array)) if array.ndim else 0 for array in arrays
    }
    if not lengths:  # a field of strings is a list with one for each sample
        parts = (part for _, part in fields_of(batch, containers=True))
        lengths = {len(p) for p in parts if isinstance(p, list | tuple) and p and type(p[0]) is str}
    return lengths.pop() if len(lengths) == 1 else 0


def _hash(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "big", signed=True)


def _row_bytes(value: Any, count: int) -> list[bytes]:
    """Return some bytes for each of the `count` samples in a field, or none if it has no rows."""
    if is_plain_tensor(value) and value.is_cpu and value.numel() and "numpy" in sys.modules:
        rows = value.detach().reshape(count, -1)
        rows = rows[:, :: rows.shape[1] // MOST_HASHED | 1]
        value = (rows.double() if rows.is_floating_point() else rows).numpy()
    if is_a(value, "numpy", "ndarray") and value.size and not value.dtype.hasobject:
        rows = value.reshape(count, -1)
        return [row.tobytes() for row in rows[:, :: rows.shape[1] // (2 * MOST_HASHED) | 1]]
    items = value if isinstance(value, list | tuple) else [value]
    is_plain = all(isinstance(item, str | bytes | int | float) for item in items)
    return [repr(item).encode() for item in items] if is_plain and len(items) == count else []


def _columns(batch: Any, count: int) -> Iterator[tuple[str, Any]]:
    """Yield a batch's fields. A list of one string for each sample is a single field."""
    texts: tuple[str, ...] = ()
    for name, value in fields_of(batch, containers=True):
        if name.startswith(texts):
            continue
        if isinstance(value, list | tuple) and len(value) == count and isinstance(value[0], str):
            texts += (f"{name}[",)
            yield name, value
        elif not isinstance(value, Mapping | list | tuple):
            yield name, value


def field_hashes(batch: Any, count: int) -> dict[str, list[int]]:
    """Hash each field of each of a batch's `count` samples, alike in every process.

    With a `count` of 0, the batch is a single sample.
    """
    fields = _columns(batch, count) if count else fields_of(batch)
    rows = ((name, _row_bytes(value, count or 1)) for name, value in fields)
    return {name: list(map(_hash, found)) for name, found in rows if found}


def id_fields(batch: Any, count: int) -> list[str]:
    """Return the fields that hold a string or a whole number for each sample."""
    return [
        name
        for name, value in (_columns(batch, count) if count else fields_of(batch))
        if isinstance(value, str | int | list | tuple)
        or (is_array(value) and value.ndim == min(count, 1) and "int" in str(value.dtype))
    ]


def is_iterable(dataset: Any) -> bool:
    return is_a(dataset, "torch.utils.data", "IterableDataset")
