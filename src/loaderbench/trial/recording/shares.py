"""This module has one rank write down its share of two epochs, for the account of the split."""

import itertools
import pickle
import time
from array import array
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from loaderbench.check.record import Epoch, Role, Writer
from loaderbench.trial import ranks
from loaderbench.trial.building import loaders
from loaderbench.trial.channel import Channel
from loaderbench.trial.messages import Counting
from loaderbench.trial.recording.sampling import NotedBatches, plain_indices
from loaderbench.trial.recording.unbatching import Unbatcher

MOST_INDICES = 10**8
"""The ranks together note at most this many indices, or twice the Dataset's length."""
COMPARED_BATCHES = 64
"""This many batches of the second epoch show whether the sampler's order is new."""


class ShareWriter:
    def __init__(
        self,
        plan: Counting,
        epochs: loaders.Repeating,
        canonical: Callable[[Any], Any] | None,
        channel: Channel,
    ) -> None:
        self.plan, self.epochs, self.channel = plan, epochs, channel
        self.canonical = canonical or (lambda batch: batch)
        self.folder = Path(plan.folder, str(ranks.number()))
        self.folder.parent.mkdir(exist_ok=True)
        self.writer = Writer(self.folder)
        self.unbatcher = Unbatcher(self.writer, loaders.batch_samples(epochs.made))

    def _read(self, role: Role, batches: Iterable[Any], cut: int = 0) -> None:
        epoch, deadline = Epoch(role, ended=True), None
        self.writer.begin_epoch()
        for batch in batches:
            samples = self.unbatcher.samples(self.canonical(batch))
            epoch.samples += samples
            epoch.sizes.append(len(samples))
            self.channel.beat()
            if len(epoch.sizes) == cut:
                (self.folder / "state").write_bytes(pickle.dumps(self.epochs.made.state_dict()))
            deadline = deadline or time.monotonic() + self.plan.seconds
            if len(epoch.samples) > self.plan.most_samples or time.monotonic() > deadline:
                epoch.ended = False
                break
        self.writer.record.epochs.append(epoch)

    def _read_sampler(self, sampler: Any, epoch: int, most_batches: int | None) -> None:
        """Save the indices of an epoch's batches, unless some batch is no list of indices."""
        loaders.set_epoch(self.epochs.made, epoch)
        most = min(MOST_INDICES // ranks.count(), 2 * max(self.plan.length or 0, 10**5))
        ids, sizes, ended = array("q"), array("q"), True
        for batch in itertools.islice(sampler, most_batches):
            try:
                ids.extend(
                    batch if type(batch) is list and type(batch[0]) is int else _plain(batch)
                )
            except (TypeError, IndexError):
                return
            sizes.append(len(batch))
            self.channel.beat()
            if len(ids) > most:
                ended = False
                break
        np.savez(self.folder / f"indices-{epoch}", ids=ids, sizes=sizes, ended=ended)

    def _read_probe(self, loader: Any) -> None:
        sampler = vars(loader)["batch_sampler"] = NotedBatches(loader.batch_sampler)
        vars(loader)["_iterator"], sampler.replayed = None, self.plan.probe
        self._read("repeat", itertools.islice(self.epochs, len(self.plan.probe)))

    def run(self) -> None:
        plan, made = self.plan, self.epochs.made
        if plan.resumes:
            state = Path(plan.resumes, str(ranks.number()), "state")
            made.load_state_dict(pickle.loads(state.read_bytes()))
            loaders.set_epoch(made, 1)
            self._read("natural", made)
        elif plan.reads_samples:
            for number in (0, 1):
                loaders.set_epoch(made, number)
                self._read("natural", self._batches(), plan.cut if number else 0)
        loader = loaders.torch_loader_in(made)
        if plan.probe and loader is not None and loaders.dataset_length(loader) == plan.length:
            self._read_sampler(loader.batch_sampler, 0, None)
            self._read_sampler(loader.batch_sampler, 1, COMPARED_BATCHES)
            self._read_probe(loader)
        self.writer.close()
        ranks.wait()

    def _batches(self) -> Iterable[Any]:
        """Yield an epoch's batches. A rank that gets none has its place in the account too."""
        try:
            yield from self.epochs
        except loaders.NoBatch:
            return


def _plain(batch: Any) -> list[Any]:
    if not (indices := plain_indices([batch], [len(batch)])):
        raise TypeError("the batch is no list of indices")
    return indices
