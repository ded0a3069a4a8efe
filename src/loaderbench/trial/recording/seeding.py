"""This module seeds the global generators from each sample's index, so that values repeat.

The `__getitem__` of each Dataset's class is wrapped, which leaves the user's objects as they are.
Workers learn from a file whether an epoch is seeded, and note in another how far each sample drew.
"""

import copy
import functools
import mmap
import numbers
import os
import random
import struct
import sys
import threading
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, IterableDataset, IterDataPipe, get_worker_info

from loaderbench.kit.loading import seeds
from loaderbench.trial.building.loaders import after_each_is_built
from loaderbench.trial.recording.sampling import UNGROUPED

MARK = struct.Struct("qqq")
"""A mark has the kind of epoch, a key, and a hash of the RNG state.

In a seeded epoch the key is the index, and the hash is 0 if the sample drew nothing. In a free
epoch the key is the number of one generator.
"""
SEEDED, FREE = 0, 1
LONGEST_WAIT_S = 5
WATCHED_READS = 64


def _rng_marks() -> tuple[int, int, int]:
    """Return a hash of the state of each global generator, and leave them as they are."""
    numpy_state: Any = np.random.get_state(legacy=False)["state"]
    words = (np.asarray(part).tobytes() if np.ndim(part) else part for part in numpy_state.values())
    of_numpy = zlib.crc32(repr(list(words)).encode())
    return hash(random.getstate()[1]), of_numpy, zlib.crc32(torch.get_rng_state().numpy().data)


def rng_mark() -> int:
    return hash(_rng_marks()) or 1


def _next_draws() -> int:
    drawn = random.random(), np.random.random(), torch.rand((), dtype=torch.float64).item()
    return hash(drawn) or 1


class _Seeder:
    """This class seeds the global RNGs for each sample. Threads share them, so they take turns."""

    def __init__(self, folder: Path) -> None:
        with (folder / "seed").open("r+b") as file:
            self.kind = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")
        self._log = os.open(folder / "draws", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._here = threading.local()
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._turn, self._wait_s = threading.Lock(), LONGEST_WAIT_S
        self._unmarked, self._free_reads = {0, 1, 2}, 0

    def _read_freely(self, getitem: Callable[..., Any], dataset: Any, index: Any) -> Any:
        """Note the state in which a worker finds each generator that its samples draw from."""
        self._free_reads += 1
        if not (get_worker_info() and self._unmarked) or self._free_reads > WATCHED_READS:
            return getitem(dataset, index)
        before = _rng_marks()
        sample = getitem(dataset, index)
        for number, (old, new) in enumerate(zip(before, _rng_marks(), strict=True)):
            if old != new and number in self._unmarked:
                self._unmarked.discard(number)
                os.write(self._log, MARK.pack(FREE, number, old))
        return sample

    def read(self, getitem: Callable[..., Any], dataset: Any, index: Any) -> Any:
        is_whole = isinstance(index, numbers.Integral) and abs(int(index)) < 2**63
        if getattr(self._here, "is_reading", False) or not is_whole:
            return getitem(dataset, index)
        if self.kind[0] == FREE:
            return self._read_freely(getitem, dataset, index)
        # A Dataset may itself wait for other threads that read one. Those then go unseeded.
        if not self._turn.acquire(timeout=self._wait_s):
            self._wait_s = 0
            return getitem(dataset, index)
        self._here.is_reading = True
        try:
            with seeds.random_state_kept():
                seeds.seed_from(0, int(index))
                sample = getitem(dataset, index)
                mark = _next_draws()
                seeds.seed_from(0, int(index))
                os.write(self._log, MARK.pack(SEEDED, index, 0 if mark == _next_draws() else mark))
                return sample
        finally:
            self._here.is_reading = False
            self._turn.release()

    def wrap(self, kind: Any) -> None:
        """Wrap the `__getitem__` of a Dataset class, so that each sample is seeded.

        torch's own Datasets are left alone: they only pass an index on, and that index is used.
        """
        getitem = getattr(kind, "__getitem__", None)
        is_theirs = not getattr(getitem, "__module__", "torch.").startswith(("torch.", "builtins"))
        if is_theirs and getitem and not hasattr(getitem, "is_seeded"):

            @functools.wraps(getitem)
            def seeded(dataset: Any, index: Any, *more: Any, **named: Any) -> Any:
                if more or named:
                    return getitem(dataset, index, *more, **named)
                return self.read(getitem, dataset, index)

            vars(seeded)["is_seeded"] = True
            kind.__getitem__ = seeded

    def wrap_within(self, dataset: Any) -> None:
        self.wrap(type(dataset))
        if type(dataset).__module__.startswith("torch."):
            inner = [vars(dataset).get("dataset"), *vars(dataset).get("datasets", ())]
            for one in inner:
                self.wrap_within(one)


_seeder = functools.cache(_Seeder)


def _note_questions(kind: Any, asked: Path) -> None:
    """Make a file once this process reads the `id` or `num_workers` of a worker's info."""

    def get_attribute(info: Any, name: str) -> Any:
        if name in ("id", "num_workers"):
            asked.touch()
            kind.__getattribute__ = object.__getattribute__
        return object.__getattribute__(info, name)

    kind.__getattribute__ = get_attribute


class _InWorker:
    """This `worker_init_fn` seeds samples in unforked workers, which import the classes anew.

    It also watches whether an iterable Dataset asks which worker it is in.
    """

    def __init__(self, folder: Path, theirs: Any) -> None:
        self._folder, self._theirs = folder, theirs

    def __call__(self, number: int) -> None:
        if self._theirs:
            self._theirs(number)
        info = get_worker_info()
        assert info
        _seeder(self._folder).wrap_within(info.dataset)
        is_stream = isinstance(info.dataset, IterableDataset)
        # The user's own function may be what splits the data, and torch splits a DataPipe.
        if is_stream and not (self._theirs or isinstance(info.dataset, IterDataPipe)):
            (self._folder / "watched").touch()
            _note_questions(type(info), self._folder / "asked")


def _subclasses(kind: type[Any]) -> Iterator[type]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


class Seeding:
    def __init__(self, folder: Path) -> None:
        (folder / "seed").write_bytes(bytes(8))
        self._folder, self._seeder = folder, _seeder(folder)
        self._passes: Counter[int] | None = None
        """While shuffles are seeded, this counts each sampler's passes."""
        after_each_is_built(self.follow)
        for kind in UNGROUPED:
            self._seed_shuffles(kind)

    def _seed_shuffles(self, kind: Any) -> None:
        """Make loaders that shuffle begin with the same samples, however long their epochs are."""
        shuffle, pid = kind.__iter__, os.getpid()

        def seeded(sampler: Any, /) -> Iterator[int]:
            if os.getpid() == pid and self._passes is not None:
                self._passes[id(sampler)] += 1
                generator = torch.Generator(torch.empty(0).device)
                seed, sampler = self._passes[id(sampler)], copy.copy(sampler)
                sampler.generator = generator.manual_seed(seed)
            yield from shuffle(sampler)

        kind.__iter__ = seeded

    def follow(self, loader: Any) -> None:
        self._seeder.wrap_within(loader.dataset)
        if not isinstance(loader.worker_init_fn, _InWorker) and not vars(loader).get("use_threads"):
            loader.worker_init_fn = _InWorker(self._folder, loader.worker_init_fn)

    def follow_all_datasets(self, module_name: str) -> None:
        """Seed every Dataset class, for a user's loop that hands its Dataset to no DataLoader."""
        module = sys.modules.get(module_name)
        theirs = [
            kind
            for kind in (vars(module).values() if module else ())
            if isinstance(kind, type)
            and kind.__module__ == module_name
            and hasattr(kind, "__len__")
        ]
        for kind in [*_subclasses(Dataset), *theirs]:
            self._seeder.wrap(kind)

    def begin_seeded_epoch(self, name: str) -> None:
        """Seed each sample and each shuffle. `name` is the seed of all other draws."""
        self._passes, self._seeder.kind[0] = Counter(), SEEDED
        seeds.seed_from(name)

    def begin_free_epoch(self, *seed: int) -> None:
        """Let the loader draw as it does in training, from generators that start at `seed`."""
        self._passes, self._seeder.kind[0] = None, FREE
        seeds.seed_from("epoch", seed)

    def forget_marks(self) -> None:
        os.truncate(self._folder / "draws", 0)

    def _marks(self, kind: int) -> list[tuple[int, int]]:
        noted = (self._folder / "draws").read_bytes()
        whole = noted[: len(noted) - len(noted) % MARK.size]
        return [(index, mark) for one, index, mark in MARK.iter_unpack(whole) if one == kind]

    def seeded_marks(self) -> dict[int, int]:
        return dict(self._marks(SEEDED))

    def workers_never_ask(self) -> bool:
        return (self._folder / "watched").exists() and not (self._folder / "asked").exists()

    def repeats_seeds(self) -> bool:
        """Tell whether two workers, of one epoch or of two, began to draw from the same state."""
        marks = self._marks(FREE)
        return len(set(marks)) < len(marks)
