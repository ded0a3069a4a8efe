"""Seeding the global generators from each sample's index, so that equal code gives equal values.

The `__getitem__` of each Dataset's class is wrapped, which leaves the user's objects as they are.
Workers learn the current seed from a file, and note there how far each sample drew.
"""

import functools
import mmap
import numbers
import os
import random
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, RandomSampler, get_worker_info

from loaderbench.kit.loading import seeds

DRAW = struct.Struct("qqq")
"""The seed, the index, and where the sample left the generators: 0 if it drew nothing."""
LONGEST_WAIT_S = 5


def _next_draws() -> int:
    drawn = random.random(), np.random.random(), torch.rand((), dtype=torch.float64).item()
    return hash(drawn) or 1


class _Seeder:
    """Threads share the global generators, so they take turns."""

    def __init__(self, folder: Path) -> None:
        with (folder / "seed").open("r+b") as file:
            self.seed = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")
        self._log = os.open(folder / "draws", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._here = threading.local()
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._turn, self._wait_s = threading.Lock(), LONGEST_WAIT_S

    def read(self, getitem: Callable[..., Any], dataset: Any, index: Any) -> Any:
        is_whole = isinstance(index, numbers.Integral) and abs(int(index)) < 2**63
        if getattr(self._here, "is_reading", False) or not is_whole:
            return getitem(dataset, index)
        # A Dataset may itself wait for other threads that read one. Those then go unseeded.
        if not self._turn.acquire(timeout=self._wait_s):
            self._wait_s = 0
            return getitem(dataset, index)
        self._here.is_reading, seed = True, self.seed[0]
        try:
            with seeds.random_state_kept():
                seeds.seed_from(seed, int(index))
                sample = getitem(dataset, index)
                mark = _next_draws()
                seeds.seed_from(seed, int(index))
                os.write(self._log, DRAW.pack(seed, index, 0 if mark == _next_draws() else mark))
                return sample
        finally:
            self._here.is_reading = False
            self._turn.release()

    def wrap(self, kind: Any) -> None:
        """torch's own Datasets only pass an index on, and the one that they pass is used."""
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


class _InWorker:
    """A `worker_init_fn`, for workers that are not forked and so import the classes anew."""

    def __init__(self, folder: Path, theirs: Any) -> None:
        self._folder, self._theirs = folder, theirs

    def __call__(self, number: int) -> None:
        if self._theirs:
            self._theirs(number)
        info = get_worker_info()
        assert info
        _seeder(self._folder).wrap_within(info.dataset)


def _subclasses(kind: type[Any]) -> Iterator[type]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


class Seeding:
    def __init__(self, folder: Path) -> None:
        (folder / "seed").write_bytes(bytes(8))
        self._folder, self._seeder = folder, _seeder(folder)
        self._order = 0, 0
        self._follow_new_loaders()
        self._seed_shuffles()

    def _follow_new_loaders(self) -> None:
        construct = DataLoader.__init__

        @functools.wraps(construct)
        def construct_and_follow(loader: Any, *args: Any, **kwargs: Any) -> None:
            construct(loader, *args, **kwargs)
            self.follow(loader)

        DataLoader.__init__ = construct_and_follow  # type: ignore[method-assign,assignment]

    def _seed_shuffles(self) -> None:
        """Loaders that shuffle then begin with the same samples, however long their epochs are."""
        shuffle, pid = RandomSampler.__iter__, os.getpid()

        def seeded(sampler: Any, /) -> Iterator[int]:
            if os.getpid() == pid and vars(sampler).get("_seeded_for") != self._order:
                sampler.generator = torch.Generator().manual_seed(self._order[1])
                sampler._seeded_for = self._order
            yield from shuffle(sampler)

        RandomSampler.__iter__ = seeded  # type: ignore[method-assign]

    def follow(self, loader: Any) -> None:
        self._seeder.wrap_within(loader.dataset)
        if not isinstance(loader.worker_init_fn, _InWorker) and not vars(loader).get("use_threads"):
            loader.worker_init_fn = _InWorker(self._folder, loader.worker_init_fn)

    def follow_all_datasets(self, module_name: str) -> None:
        """For a loop of the user's own, in which no DataLoader is handed the Dataset."""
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

    def begin_epoch(self, number: int, order: int, samples: int) -> None:
        """`order` and `samples` are the seeds of the shuffle and of the samples."""
        self._order, self._seeder.seed[0] = (number, order), samples
        seeds.seed_from("epoch", number)

    def forget_draws(self) -> None:
        os.truncate(self._folder / "draws", 0)

    def draws(self) -> dict[int, int]:
        """Those under the first seed."""
        noted = (self._folder / "draws").read_bytes()
        whole = noted[: len(noted) - len(noted) % DRAW.size]
        return {index: mark for seed, index, mark in DRAW.iter_unpack(whole) if not seed}
