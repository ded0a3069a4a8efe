"""This module notices an IterableDataset that every worker repeats, as it never asks its id."""

import multiprocessing
from collections.abc import Sized
from typing import Any

from torch.utils.data import IterableDataset, IterDataPipe, get_worker_info

from loaderbench.common.errors import Wrong
from loaderbench.kit.loading.private import set_worker_info


class _Noticing:
    """This stand-in for a worker's info notes when its `id` or `num_workers` is read."""

    def __init__(self, info: Any, asked: Any) -> None:
        self._info, self._asked = info, asked

    def __getattr__(self, name: str) -> Any:
        if name in ("id", "num_workers"):
            self._asked.value = 1
        return getattr(self._info, name)


class _NoticeQuestions:
    """This `worker_init_fn` runs the user's own, and then watches for reads of the worker info."""

    def __init__(self, theirs: Any) -> None:
        self.asked, self._theirs = multiprocessing.RawValue("b", 0), theirs

    def __call__(self, number: int) -> None:
        if self._theirs:  # which may be what splits the data
            self.asked.value = 1
            self._theirs(number)
        set_worker_info(_Noticing(get_worker_info(), self.asked))


class SplitWatch:
    def __init__(self, loader: Any) -> None:
        self._loader, self._noticer, dataset = loader, None, loader.dataset
        if isinstance(dataset, IterableDataset) and not isinstance(dataset, IterDataPipe):
            self._noticer = loader.worker_init_fn = _NoticeQuestions(loader.worker_init_fn)

    @property
    def has_asked(self) -> bool:
        return not self._noticer or bool(self._noticer.asked.value)

    def check(self, *, has_ended: bool) -> None:
        """Raise Wrong if each worker yields all of a finite Dataset.

        An endless stream that draws at random needs no split.
        """
        dataset = self._loader.dataset
        is_finite = has_ended or isinstance(dataset, Sized)
        if self._loader.num_workers > 1 and is_finite and not self.has_asked:
            name = type(dataset).__name__
            raise Wrong(f"{name} never asks get_worker_info(), so each worker yields all of it")
