"""This module surveys what a Dataset holds at the moment when its workers start."""

import io
import mmap
import os
import pickle
import re
import stat
import sys
from contextlib import suppress
from hashlib import sha1
from multiprocessing.reduction import ForkingPickler
from typing import Any

from . import census
from .batches import is_a

ADDRESSES = 256
LEAST_OBJECTS = 1000
EXCLUSIVE_BIT = 56


class Survey:
    """A survey of a Dataset is made in the main process, and forked workers inherit it."""

    def __init__(self, dataset: Any) -> None:
        self.objects: dict[str, tuple[int, float]] = {}
        """`objects` maps each large container to its length and the bytes that a read copies."""
        self.addresses: dict[str, list[int]] = {}
        self.pickled: dict[str, float] = {}
        self.kinds: dict[str, str] = {}
        self.files: dict[str, Any] = {}
        for name, value in census.walk([("dataset", dataset), *census.global_variables()]):
            with suppress(Exception):
                self._add(name, value)

    def _add(self, name: str, value: Any) -> None:
        items = census.items_of(value)
        size = 0.0
        if items is not None and len(items) > census.MOST_CHILDREN:
            size = census.size_of(items)
            weight = census.size_of(items, buffers=False)
            if weight > max(LEAST_OBJECTS * 64, self.objects.get(name, (0, 0))[1]):
                self.objects[name] = (len(items), weight)
                # Other items than the census reads, as reading one copies its page.
                pool = items if hasattr(type(items), "__getitem__") else list(items)
                self.addresses[name] = list(map(id, census.spread(pool, ADDRESSES, phase=0.9)))
        elif is_a(value, "numpy", "ndarray") or type(value).__module__.startswith("pyarrow"):
            size = value.nbytes
        elif isinstance(value, bytes | bytearray | str):
            size = len(value)
        elif (
            issubclass(type(value), io.IOBase)
            and value.readable()
            and stat.S_ISREG(os.fstat(value.fileno()).st_mode)
        ):
            self.files[name] = value
        if size or is_a(value, "pandas", "DataFrame") or is_a(value, "pandas", "Series"):
            kind = "dict" if isinstance(value, dict) else type(value).__name__
            self.kinds.setdefault(name, kind)
        if size and " in " not in name:  # globals are not pickled
            self.pickled[name] = self.pickled.get(name, 0) + size

    def copied_shares(self) -> dict[str, float]:
        """Return the share of each container's pages that this worker no longer shares."""
        shares = {}
        with suppress(OSError), open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
            for name, addresses in self.addresses.items():
                entries = (os.pread(pagemap.fileno(), 8, a // mmap.PAGESIZE * 8) for a in addresses)
                own = sum(int.from_bytes(e, sys.byteorder) >> EXCLUSIVE_BIT & 1 for e in entries)
                shares[name] = own / len(addresses)
        return shares

    def positions(self) -> dict[str, int]:
        open_files = ((name, file) for name, file in self.files.items() if not file.closed)
        return {name: os.lseek(file.fileno(), 0, os.SEEK_CUR) for name, file in open_files}


_READ_AND_RESEED = {
    ("numpy.random", "Generator"): (
        lambda generator: generator.bit_generator.state,
        ".bit_generator.state = np.random.default_rng(seed).bit_generator.state",
    ),
    ("numpy.random", "RandomState"): (lambda generator: generator.get_state(), ".seed(seed)"),
    ("random", "Random"): (lambda generator: generator.getstate(), ".seed(seed)"),
    ("torch", "Generator"): (
        lambda generator: generator.get_state().tolist(),
        ".manual_seed(seed)",
    ),
}
_SEEDING = re.compile(r"(set_|re)?(random_)?seed_?")


def _seeding_method(kind: type) -> str:
    found = [name for name in dir(kind) if _SEEDING.fullmatch(name)]
    return next((name for name in found if callable(getattr(kind, name))), "")


def generators(dataset: Any) -> tuple[dict[str, str], dict[str, tuple[str, str, str]]]:
    """Return a hash of each RNG's state, and each RNG's owner, for a `Fetch` record.

    Reading an RNG's state does not advance it.
    """
    states, owners = {}, {}
    objects = dict(census.walk([("dataset", dataset), *census.global_variables()]))
    for name, value in objects.items():
        for kind, (read, reseed) in _READ_AND_RESEED.items():
            if is_a(value, *kind) and not is_a(value, "random", "SystemRandom"):
                states[name] = sha1(pickle.dumps(read(value))).hexdigest()
                owners[name] = name, type(value).__name__, reseed
                for cut in reversed([match.start() for match in re.finditer(r"\.", name)]):
                    holder = type(objects.get(name[:cut]))
                    if method := _seeding_method(holder):  # the outermost one wins
                        owners[name] = name[:cut], holder.__name__, f".{method}(seed)"
    return states, owners


class _Nowhere:
    def write(self, data: Any) -> None:
        pass


def unpicklable_part(name: str, value: Any, depth: int = 6) -> str:
    """Return the name of the innermost attribute that cannot be pickled, or ''."""
    try:
        ForkingPickler(_Nowhere()).dump(value)
    except Exception as error:
        if "through inheritance" in str(error):  # locks and queues do pickle while a worker starts
            return ""
        if depth and not issubclass(type(value), (*census.OPAQUE, io.IOBase)):
            for child in census.children(name, value):
                if found := unpicklable_part(*child, depth - 1):
                    return found
        return name
    return ""
