"""A pack holds many arrays in one memory-mapped file, and records what it was made from.

The file is a 64-byte head, the arrays end to end, and a description in JSON. If the arrays differ
in shape, a table of int64 rows (offset, then shape) stands before the description.
"""

import glob
import hashlib
import json
import math
import mmap
import operator
import os
import struct
from array import array as flat_array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from filelock import FileLock

from loaderbench.kit.files.atomic import replacing
from loaderbench.kit.files.errors import DataError
from loaderbench.kit.files.labels import PathLike
from loaderbench.kit.files.precision import unmasked
from loaderbench.kit.files.staleness import fingerprint, state_of_sources, text_of, values_of
from loaderbench.kit.sharing.selection import selected_indices

FORMAT_VERSION = 1
MAGIC = b"LBPACKED"
HEAD = struct.Struct("<8sQQQ32x")
"""The head holds the magic, the format version, and the offset and length of the description."""
PROBES = 8
"""This many sources are converted again, to see whether a pack still holds what they give."""


class PackError(DataError):
    """The file cannot be read as packed arrays.

    >>> PackedArrays("notes.txt")
    Traceback (most recent call last):
    PackError: notes.txt: it is not a file of packed arrays
    """


class _Damaged(PackError):
    """The file is a damaged pack in a format that we know, so it may be written again."""


def _describe(path: Path, file: IO[bytes]) -> dict[str, Any]:
    head = file.read(HEAD.size)
    if not head.startswith(MAGIC):
        raise PackError(f"{path}: it is not a file of packed arrays")
    _, version, start, length = HEAD.unpack(head.ljust(HEAD.size, b"\0"))
    if version > FORMAT_VERSION:
        raise PackError(f"{path}: format {version} is newer than this loaderbench can read")
    if start + length != os.fstat(file.fileno()).st_size:
        raise _Damaged(f"{path}: it is truncated or damaged")
    file.seek(start)
    try:
        return dict(json.loads(file.read(length)))
    except (ValueError, TypeError):
        raise _Damaged(f"{path}: its description is damaged") from None


def _require_replaceable(path: Path) -> None:
    """Raise `PackError` unless `path` is absent, empty, or a pack in a format that we know."""
    if path.exists() and not path.is_file():
        raise PackError(f"{path}: it is not a file of packed arrays")
    with suppress(FileNotFoundError, _Damaged), path.open("rb") as file:
        if os.fstat(file.fileno()).st_size:
            _describe(path, file)


def _write(file: IO[bytes], arrays: Iterable[np.ndarray], made_from: str = "") -> None:
    """Write `arrays` as a pack, with a unique fingerprint by which a worker recognises it."""
    file.write(bytes(HEAD.size))
    table, count, uniform = flat_array("q"), 0, True
    dtype, shape = np.dtype(np.uint8), ()
    for array in map(unmasked, arrays):
        if not count:
            dtype, shape = array.dtype, array.shape
            if dtype.kind not in "biufc":
                raise ValueError(f"only numbers can be packed, and array 0 has dtype {dtype}")
        if (array.dtype, array.ndim) != (dtype, len(shape)):
            raise ValueError(
                f"array {count} is {array.ndim}-d {array.dtype}, not {len(shape)}-d {dtype}"
            )
        table.extend([file.tell(), *array.shape])
        file.write(array.tobytes())
        count, uniform = count + 1, uniform and array.shape == shape
    file.write(bytes(-file.tell() % 8))
    fields = {"dtype": dtype.str, "count": count, "shape": shape}
    fields |= {"fingerprint": os.urandom(16).hex(), "made_from": made_from}
    if not uniform:
        fields["table"] = file.tell()
        file.write(np.array(table, "<i8").tobytes())
    start, length = file.tell(), file.write(json.dumps(fields).encode())
    file.seek(0)
    file.write(HEAD.pack(MAGIC, FORMAT_VERSION, start, length))


class _Conversion:
    """This class calls the user's function on the sources, and checks that it is deterministic."""

    def __init__(self, sources: list[PathLike], convert: Callable[[Any], Any], recipe: str) -> None:
        self.sources, self.convert, self.recipe = sources, convert, recipe

    def _array(self, index: int) -> np.ndarray:
        source = self.sources[index]
        try:
            array = self.convert(source)
        except DataError as error:
            raise PackError(f"{source}: {str(error).removeprefix(f'{source}: ')}") from error
        except Exception as error:
            raise PackError(f"{source}: {type(error).__name__}: {error}") from error
        return unmasked(array)

    def _require_recipe(self) -> None:
        if not self.recipe:
            raise PackError(
                f"{self.sources[0]}: `convert` does not give the same array each time, so a stale "
                'pack cannot be seen: pass recipe="v1", and change that text to pack again'
            )

    def arrays(self) -> Iterator[np.ndarray]:
        for index in range(len(self.sources)):
            array = self._array(index)
            if index == 0 and not self.recipe:
                array = array.copy()  # `convert` may use its buffer again
                if _contents(array) != _contents(self._array(0)):
                    self._require_recipe()
            yield array

    def still_gives(self, packed: "PackedArrays") -> bool:
        """Return whether converting a few sources again gives what `packed` holds.

        If the results never repeat, only the recipe decides.
        """
        count = len(self.sources)
        probes = np.linspace(0, count - 1, min(count, PROBES)).astype(int).tolist()
        now = [_contents(self._array(index)) for index in probes]
        if now == [_contents(packed[index]) for index in probes]:
            return True
        if now == [_contents(self._array(index)) for index in probes]:
            return False
        self._require_recipe()
        return True


def _contents(array: np.ndarray) -> tuple[Any, ...]:
    return array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()


class PackedArrays:
    """This class maps the read-only arrays in the file at `path`, whose pages all processes share.

    The arrays have one dtype.

    >>> PackedArrays.cached("all.packed", find_arrays("arrays")[0], np.load).take([3, 0]).shape
    (2, 2, 3)
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()
        with self.path.open("rb") as file:
            fields = _describe(self.path, file)
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._table: np.ndarray | None = None
        try:
            self.dtype, self._fingerprint = np.dtype(fields["dtype"]), fields["fingerprint"]
            count, shape = fields["count"], fields["shape"]
            self._made_from = fields.get("made_from")
            if self.dtype.kind not in "biufc":
                raise ValueError(self.dtype)
            if "table" in fields:
                self._table = self._view(fields["table"], (count, 1 + len(shape)), "<i8")
            else:
                self._all = self._view(HEAD.size, (count, *shape), self.dtype)
        except (KeyError, TypeError, ValueError):
            raise _Damaged(f"{self.path}: its description is damaged") from None

    @classmethod
    def write(cls, path: PathLike, arrays: Iterable[np.ndarray]) -> "PackedArrays":
        """Stream the arrays into a file, which appears whole or not at all.

        It replaces an earlier pack. A foreign file or a newer format is never overwritten.
        """
        _require_replaceable(Path(path))
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            _write(file, arrays)
        return cls(path)

    @classmethod
    def cached(
        cls,
        path: PathLike,
        sources: Iterable[PathLike],
        convert: Callable[[Any], np.ndarray],
        recipe: str = "",
    ) -> "PackedArrays":
        """Pack `convert(source)` for each source, unless `path` holds just that already.

        It is packed again if a source's name, place in the order, size or modification time has
        changed, or the text of `convert` or of `recipe`, or what `convert` gives for a few of the
        sources. Of several processes, one packs while the others wait. A foreign file or a newer
        format is never overwritten.
        """
        path, sources = Path(path).absolute(), list(sources)
        conversion = _Conversion(sources, convert, recipe)
        settings = [one for one in values_of(convert) if isinstance(one, int | float | str)]
        stamps = state_of_sources(path.parent, sources)
        wanted, stale = fingerprint(stamps, text_of(convert), settings, recipe), set()

        def current() -> "PackedArrays | None":
            with suppress(FileNotFoundError, _Damaged):
                found = cls(path)
                if found._made_from == wanted and found._fingerprint not in stale:
                    if conversion.still_gives(found):
                        return found
                    stale.add(found._fingerprint)
            return None

        if (found := current()) is not None:  # with no lock, so that a read-only folder works
            return found
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if (found := current()) is not None:
                return found
            for draft in path.parent.glob(f".{glob.escape(path.name)}.*.tmp"):
                if draft.name[len(path.name) + 2 : -4].isdigit():  # left by a killed process
                    draft.unlink()
            with replacing(path) as draft, draft.open("wb") as file:
                _write(file, conversion.arrays(), wanted)
            return cls(path)

    def _view(self, offset: int, shape: Sequence[int], dtype: Any) -> np.ndarray:
        return np.frombuffer(self._map, dtype, math.prod(shape), offset).reshape(shape)

    def __len__(self) -> int:
        return len(self._all if self._table is None else self._table)

    def __getitem__(self, index: int) -> np.ndarray:
        """Return a read-only view of the array at `index`."""
        if self._table is None:
            return self._all[operator.index(index), ...]
        offset, *shape = self._table[operator.index(index)].tolist()
        return self._view(offset, shape, self.dtype)

    def take(self, indices: Sequence[int] | np.ndarray) -> np.ndarray:
        """Stack the arrays at `indices`, which must have one shape, into a new array.

        `indices` may be a boolean mask.
        """
        indices = selected_indices(indices, len(self))
        if self._table is None:
            return self._all[indices]
        if not indices.size:
            return np.empty((0,) * self._table.shape[1], self.dtype)
        return np.stack([self[index] for index in indices])

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the path and not the data, so that a worker maps the same file."""
        return _reopen, (self.path, self._fingerprint)


def _reopen(path: Path, fingerprint: str) -> PackedArrays:
    packed = PackedArrays(path)
    if packed._fingerprint != fingerprint:
        raise PackError(f"{path}: it was packed again while in use")
    return packed
