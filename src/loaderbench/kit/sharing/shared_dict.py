"""`SharedDict` is a read-only dict that all workers share."""

import bisect
import numbers
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from loaderbench.kit.sharing.shared_list import SharedList

_HASH_BYTES = 9


def _hash(key: Any, unportable: list[Any]) -> int:
    """Return a hash of `key` that is the same in every process, or add the key to `unportable`.

    Python's own hash of a string differs between processes that were not forked.
    """
    if isinstance(key, str | bytes):
        return zlib.crc32(key.encode("utf-8", "surrogatepass") if isinstance(key, str) else key)
    if isinstance(key, tuple | frozenset):
        kind = tuple if isinstance(key, tuple) else frozenset
        return hash(kind(_hash(part, unportable) for part in key))
    if not isinstance(key, numbers.Number) or key != key:
        unportable.append(key)
    return hash(key)


def _prefix(key: Any, unportable: list[Any]) -> bytes:
    return _hash(key, unportable).to_bytes(_HASH_BYTES, "big", signed=True)


class SharedDict(Mapping[Any, Any]):
    """This read-only dict holds `items` in their order, and workers read it without copying it.

    >>> classes = SharedDict({"dog": 0, "cat": 1})
    >>> list(classes), classes["cat"]
    (['dog', 'cat'], 1)
    """

    def __init__(self, items: Mapping[Any, Any]) -> None:
        self.__setstate__({"_keys": SharedList(items), "_values": SharedList(items.values())})
        for key, copy in () if self._is_portable else zip(items, self._keys, strict=True):
            if key != copy:
                raise TypeError(f"a SharedDict holds copies, and the key {key!r} equals none")

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._keys, self._values, self._is_portable = state["_keys"], state["_values"], True
        if state.get("_is_portable"):
            self._index: SharedList[bytes] = state["_index"]
            return
        unportable: list[Any] = []
        entries = (_prefix(key, unportable) + b"%d" % at for at, key in enumerate(self._keys))
        self._index, self._is_portable = SharedList(sorted(entries)), not unportable

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys)

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self._keys)

    def __getitem__(self, key: Any) -> Any:
        prefix = _prefix(key, [])
        for at in range(bisect.bisect_left(self._index, prefix), len(self)):
            if not (entry := self._index[at]).startswith(prefix):
                break
            if self._keys[place := int(entry[_HASH_BYTES:])] == key:
                return self._values[place]
        raise KeyError(key)
