"""This module tells what a user's function returned, and reads its settings."""

import functools
import inspect
import itertools
import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from torch.utils.data import DataLoader, IterableDataset, IterDataPipe

from loaderbench.contract import Settings
from loaderbench.kit.loading.wrappers import torch_loader_in as torch_loader_in
from loaderbench.trial.layout import Layout
from loaderbench.trial.messages import Findings


def is_dataset(made: Any) -> bool:
    """Tell whether `made` is a bare Dataset, and not a loader.

    A list is a Dataset only if what it holds does not look like batches.
    """
    if torch_loader_in(made) is not None:
        return False
    if isinstance(made, list | tuple):
        return bool(made) and not Layout(made[0]).is_surely_a_batch
    return isinstance(made, IterableDataset) or hasattr(made, "__getitem__")


def batch_samples(made: Any) -> int:
    """Return the loader's batch size, or 0 if it does not say."""
    loader = torch_loader_in(made)
    for owner in (made, loader, getattr(loader, "batch_sampler", None)):
        if type(size := getattr(owner, "batch_size", None)) is int:
            return size
    return 0


def length_of(made: Any) -> int | None:
    """Return about how many samples an epoch has, or None if the loader does not say."""
    with suppress(TypeError, NotImplementedError):
        return len(made) * batch_samples(made) or None
    return None


def dataset_length(loader: DataLoader[Any]) -> int | None:
    with suppress(TypeError, NotImplementedError):
        return len(loader.dataset)  # type: ignore[arg-type]
    return None


def set_epoch(made: Any, epoch: int) -> None:
    """Call `set_epoch` on the loader, its Dataset and its samplers, as a training loop would."""
    loader = torch_loader_in(made)
    parts = (getattr(loader, name, None) for name in ("dataset", "sampler", "batch_sampler"))
    in_batches = getattr(getattr(loader, "batch_sampler", None), "sampler", None)
    for part in {id(one): one for one in (made, *parts, in_batches)}.values():
        if callable(getattr(part, "set_epoch", None)):
            part.set_epoch(epoch)  # type: ignore[union-attr]


class NoBatch(ValueError):
    """An epoch of the loader is empty."""


class Repeating:
    """This wrapper lets any loader be iterated for several epochs.

    An iterator serves for one epoch, so it is reset, or the user's function is called again.
    """

    def __init__(self, made: Any, build: Callable[[], Any], *, sets_epoch: bool = False) -> None:
        self.made, self._build = made, build
        self._numbers = itertools.count() if sets_epoch else None
        self.is_rebuilt = self._is_used = False

    def _attempts(self) -> Iterator[Any]:
        if not (self._is_used and inspect.isgenerator(self.made)):
            yield self.made
        if self._is_used and hasattr(self.made, "reset"):  # as DALI's iterators have
            self.made.reset()
            yield self.made
        elif self._is_used and hasattr(self.made, "__next__"):
            self.made, self.is_rebuilt = self._build(), True
            yield self.made

    def __iter__(self) -> Iterator[Any]:
        was_used = self._is_used
        number = None if self._numbers is None else next(self._numbers)
        for made in self._attempts():
            if number is not None:
                set_epoch(made, number)
            is_empty = True
            for batch in made:
                is_empty, self._is_used = False, True
                yield batch
            if not is_empty:
                return
        when = " in its second epoch" if was_used else ""
        raise NoBatch(f"the loader yields no batch{when}")


def settings_of(loader: DataLoader[Any]) -> dict[str, Any]:
    return {
        "workers": loader.num_workers,
        "start_method": (loader.multiprocessing_context or multiprocessing).get_start_method(),
        "persistent": loader.persistent_workers or not loader.num_workers,
        "prefetch": loader.prefetch_factor or Settings.prefetch,
        "batch_size": loader.batch_size or getattr(loader.batch_sampler, "batch_size", 1),
    }


def _replicas(loader: DataLoader[Any]) -> int:
    samplers = loader.sampler, loader.batch_sampler, getattr(loader.batch_sampler, "sampler", None)
    counts = (getattr(sampler, "num_replicas", None) for sampler in samplers)
    return max((count for count in counts if type(count) is int), default=1)


def findings_of(made: Any, device: str) -> Findings:
    """Describe a loader. Of one that is not torch's, little more than the length is known."""
    loader = torch_loader_in(made)
    has_state = hasattr(made, "state_dict") and hasattr(made, "load_state_dict")
    if loader is None:
        return {"length": length_of(made), "has_state": has_state}
    pin = loader.pin_memory and device == "cuda"
    return {
        "length": length_of(made),
        "dataset_length": dataset_length(loader),
        "has_state": has_state,
        "replicas": _replicas(loader),
        "settings": settings_of(loader) | {"device": device, "pin": pin},
        "kit_fits": type(made) is DataLoader and not isinstance(made.dataset, IterDataPipe),
        "is_stream": isinstance(loader.dataset, IterableDataset),
    }


def after_each_is_built(note: Callable[[Any], None]) -> None:
    """Hand every DataLoader that is built from now on to `note`."""
    construct = DataLoader.__init__

    @functools.wraps(construct)
    def construct_and_note(loader: Any, *args: Any, **kwargs: Any) -> None:
        construct(loader, *args, **kwargs)
        note(loader)

    DataLoader.__init__ = construct_and_note  # type: ignore[method-assign,assignment]
