"""This module inspects a batch of any structure."""

import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

MOST_HASHED = 2**16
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


def fingerprint(batch: Any) -> str:
    """Return a hash that is equal for equal batches, or '' if nothing can be compared."""
    digest, used = hashlib.sha1(), False
    for leaf in leaves(batch):
        if is_plain_tensor(leaf):
            flat = leaf.detach().reshape(-1)
            leaf = flat[:: max(1, len(flat) // MOST_HASHED)].cpu().double().numpy()
        if is_a(leaf, "numpy", "ndarray") and not leaf.dtype.hasobject:
            digest.update(leaf.tobytes())
        elif isinstance(leaf, str | bytes | int | float) or is_a(leaf, "numpy", "generic"):
            digest.update(repr(leaf).encode())
        else:
            continue
        used = True
    return digest.hexdigest() if used else ""


def rows_of(batch: Any) -> int:
    """Return the length that all the arrays of a batch share, or else 0."""
    arrays = (x for x in leaves(batch) if is_tensor(x) or is_a(x, "numpy", "ndarray"))
    lengths = {
        (array.size(0) if is_tensor(array) else len(array)) if array.ndim else 0 for array in arrays
    }
    return lengths.pop() if len(lengths) == 1 else 0


def row_hashes(batch: Any) -> list[int]:
    """Hash each sample of a batch from a few of its values.

    Numbers hash alike in every process, so workers and ranks can be compared.
    """
    count = rows_of(batch)
    tensors = [x for x in leaves(batch) if count and is_plain_tensor(x) and x.is_cpu and x.numel()]
    rows = (tensor.detach().reshape(count, -1) for tensor in tensors)
    parts = [row[:, :: max(1, row.shape[1] // 61)].tolist() for row in rows]
    return [hash(tuple(map(tuple, sample))) for sample in zip(*parts, strict=True)]


def is_iterable(dataset: Any) -> bool:
    return is_a(dataset, "torch.utils.data", "IterableDataset")
