"""These functions change and inspect the user's loader, inside a trial, which has torch."""

import itertools
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from loaderbench import kit
from loaderbench.contract import Settings
from loaderbench.kit.loading.wrappers import torch_loader_in
from loaderbench.kit.rewriting.dataset import changes_of
from loaderbench.trial.channel import Channel
from loaderbench.trial.messages import Findings, Found

Options = dict[str, Any]
LARGEST_SNAPSHOT = 2**30


def as_dataloader(made: Any, settings: Settings, _: Options) -> Any:
    """Return a loader that has torch's settings. A list is taken for a Dataset."""
    if torch_loader_in(made) is not None:
        return made
    if isinstance(made, list | tuple):
        return settings.dataloader(made)
    raise TypeError(f"it returned {type(made).__name__}, not a Dataset or DataLoader")


def with_edit(made: Any, _: Settings, options: Options) -> Any:
    """Make the changes that a patch would, by the same function."""
    changes = (getattr(kit, name)(**arguments) for name, arguments in options["changes"])
    return kit.tuned(made, *changes, use_kit=options["use_kit"], **options["arguments"])


class _Cycling:
    """This batch sampler fills a whole epoch with the same few batches."""

    def __init__(self, batches: list[Any], length: int, batch_size: int) -> None:
        self.batches, self.length, self.batch_size = batches, length, batch_size

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        return itertools.islice(itertools.cycle(self.batches), self.length)


def with_filled_cache(made: Any, _: Settings, options: Options) -> Any:
    """Bring a cache to where it stands after the first epoch.

    An epoch of more than `filled_batches` goes round in those, and the cache gets their share.
    """
    loader, count = torch_loader_in(made), options["filled_batches"]
    batches = list(itertools.islice(loader.batch_sampler or (), count + 1))
    if len(batches) > count:
        del batches[count:]
        for change in changes_of(loader.dataset):
            if store := getattr(change, "store", None):
                store.limit = store.limit * sum(map(len, batches)) // len(loader.dataset)
        vars(loader)["batch_sampler"] = _Cycling(batches, len(loader), len(batches[0]))
    for _batch in itertools.islice(loader, count + 1):
        pass
    return made


def _save_snapshot(loader: Any, path: str) -> bool:
    """Save a loader for `tune/resume.py`, and tell whether that worked."""
    with suppress(Exception), open(path, "wb") as file:
        import cloudpickle

        pickle.dump((os.getcwd(), sys.path), file)
        cloudpickle.dump(loader, file)
        return file.tell() < LARGEST_SNAPSHOT
    return False


def inspect(made: Any, options: Options, channel: Channel) -> None:
    """Report the loader's steps and the changes that fit them, each as soon as it is known."""
    from loaderbench.trial.steps import table  # which no timed trial needs
    from loaderbench.tune.proposing import Proposer

    loader, found = torch_loader_in(made), Findings()
    if options["snapshot"] and _save_snapshot(made, options["snapshot"]):
        found["python"] = sys.executable
    steps = table.reported(loader, found, channel)
    if steps.indices:
        found["proposals"] = list(map(asdict, Proposer(steps, options["cache_bytes"]).proposals()))
    channel.send(Found(found))
