"""This module stands in for a training loop: it takes a trial's batches and owns its clock."""

import math
import time
from array import array
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import torch

from loaderbench.contract import Loader, Settings
from loaderbench.system import store
from loaderbench.system.clock import RunningClock
from loaderbench.trial import ranks
from loaderbench.trial.channel import Channel
from loaderbench.trial.messages import Checkpoint, Phase, StepSize
from loaderbench.trial.model import ModelStep
from loaderbench.trial.pinned import pinned_bytes
from loaderbench.trial.step import Step

WARM_UP_S = 0.5


class Reader(Protocol):
    """A reader reads the values of each batch, so that lazy views do their work."""

    items: int | None
    """This is the number of samples in the latest whole epoch, or the number that is expected."""
    counts_all_ranks: bool
    """This is true if `items` is that of the whole job, and false if it is this rank's."""

    def take(self, batch: Any, *, thorough: bool) -> tuple[int, Any]:
        """Read a batch. Return the epoch's sample count so far, and the arguments for a model."""

    def end_epoch(self, *, thorough: bool) -> None: ...


class Consumer:
    def __init__(
        self, settings: Settings, reader: Reader, channel: Channel, clock: RunningClock
    ) -> None:
        self.settings, self.reader, self.channel, self.clock = settings, reader, channel, clock
        self.samples = 0
        """This counts the samples of all epochs so far."""
        self.step: Step | None = None
        self.model: ModelStep | None = None
        self.stepping_s = 0.0
        """This sums the time from the first batch of each epoch to the end of its last step."""
        self.waits = array("d")
        """These are a model's waits, in seconds, for each batch but an epoch's first."""
        self.fetch_cpu_s, self.fetches = 0.0, 0
        """These are this thread's CPU time inside the loader, and the batches that it fetched."""
        self.traffic_before = store.traffic()
        self.figures: dict[str, Any] = {"epochs": []}

    @property
    def in_flight(self) -> int:
        """Return the most batches that a loader with these settings prefetches."""
        return max(1, self.settings.workers) * self.settings.prefetch

    def calibrate_steps(self) -> None:
        """Build the training steps. They time themselves, so nothing else may be running."""
        settings, device = self.settings, self.settings.device
        self.step = Step(settings.step_ms, device, self.clock) if settings.step_ms else None
        if self.step:
            reply = self.channel.ask(StepSize(self.step.products))
            self.step.products = int(ranks.agreed(int(reply or 0)))
        self.model = ModelStep(settings, self.clock) if settings.train_model else None

    def own_time(self) -> float:
        if self.settings.device == "cuda" or torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return self.clock()

    def now(self) -> float:
        """Wait for all ranks, and return a reading of the clock that is the same on each."""
        self.own_time()
        ranks.wait()
        return ranks.agreed(self.clock())

    def take(self, batch: Any, *, thorough: bool) -> int:
        seen, inputs = self.reader.take(batch, thorough=thorough)
        if self.step:
            self.step()
        if self.model:
            self.model(*inputs)
        return seen

    def epoch(self, loader: Loader, *, thorough: bool = False) -> Iterator[int]:
        """Consume one epoch, and yield the number of samples so far after each batch."""
        first = asked = None
        before = self.samples
        cpu_before = time.thread_time()
        for batch in loader:
            self.fetch_cpu_s += time.thread_time() - cpu_before
            self.fetches += 1
            if first is None:
                first = self.clock()
            elif self.model and asked is not None:
                self.waits.append(self.clock() - asked)
            seen = self.take(batch, thorough=thorough)
            self.samples = before + seen
            self.channel.beat()
            yield seen
            asked, cpu_before = self.clock(), time.thread_time()
        if first is not None and asked is not None:
            # On a GPU the last step is still running when the loader says that it has no more.
            ended = self.own_time() if self.settings.device == "cuda" else asked
            self.stepping_s += ended - first
        self.reader.end_epoch(thorough=thorough)

    def busy_seconds(self) -> float:
        return sum(step.take_busy_seconds() for step in (self.step, self.model) if step)

    def start_clock(self) -> float:
        self.busy_seconds()
        self.stepping_s, self.waits = 0, array("d")
        self.fetch_cpu_s, self.fetches = 0, 0
        self.traffic_before = store.traffic()
        self.channel.send(Phase("timed"))
        return self.now()

    def stop_clock(self) -> None:
        self.channel.send(Phase("untimed"))
        self.figures["fetch_cpu_s"] = self.fetch_cpu_s / max(1, self.fetches)
        if (traffic := store.traffic()) is not None:
            per_epoch = (traffic - self.traffic_before) / len(self.figures["epochs"])
            self.figures["requests"], self.figures["downloaded_bytes"] = per_epoch.tolist()
        lone_s = self.model.lone_s * self.model.steps if self.model and not self.step else 0
        if self.step or self.model:
            self.figures |= {"step_s": self.busy_seconds(), "stepping_s": self.stepping_s}
        if lone_s:
            self.figures["step_slowdown"] = self.figures["step_s"] / lone_s
        if self.waits:
            self.figures["wait_p99_s"] = float(np.percentile(self.waits, 99))

    def stand_still(self, message: Phase | Checkpoint) -> None:
        """Send a message, and make all ranks wait while the supervisor acts on it."""
        ranks.wait()
        self.channel.ask(message)
        ranks.wait()

    def begin_first_epoch(self, loader: Loader, began: float) -> Iterator[int]:
        """Time the first batch, and return the rest of the epoch."""
        epoch = self.epoch(loader)
        next(epoch, 0)
        self.figures["first_batch_s"] = self.now() - began
        return epoch

    def first_epoch(self, loader: Loader, longest_s: float = math.inf) -> Iterator[int] | None:
        """Run and time the first epoch, with a reading of the memory after its first batch.

        The clock runs while the loader fills its queue, and not while both stand still. If the
        epoch proves longer than `longest_s`, its rest is returned once it runs steadily.
        """
        began = self.now()
        rest = self.begin_first_epoch(loader, began)
        self.stand_still(Checkpoint("first"))
        resumed, wave = self.clock(), max(1, self.settings.workers)
        is_long = False
        for batches, seen in enumerate(rest, 2):
            spent = self.clock() - resumed
            is_steady = batches % wave == 0 and batches >= 2 * self.in_flight and spent > WARM_UP_S
            if is_steady and spent * max(1, (self.reader.items or 0) / max(1, seen)) > longest_s:
                is_long = True
                break
        if longest_s < math.inf and any(ranks.from_all(is_long)):
            return rest
        self.figures["first_epoch_s"] = self.now() - began
        return None

    def cold_epoch(self, loader: Loader) -> None:
        """Time one epoch on a cold page cache, start-up included.

        It is timed whole, as a loader or the kernel may read any part of it ahead.
        """
        began = self.start_clock()
        for _ in self.begin_first_epoch(loader, began):
            pass
        self.figures["first_epoch_s"] = self.now() - began
        self.figures["epochs"].append((self.reader.items, self.figures["first_epoch_s"]))
        self.stop_clock()

    def timed_epochs(self, loader: Loader, least_seconds: float) -> None:
        """Time whole epochs with no pause before or between them, so no queue fills for free."""
        epochs = self.figures["epochs"]
        began = previous = self.start_clock()
        while len(epochs) < self.settings.epochs or previous - began < least_seconds:
            for _ in self.epoch(loader):
                pass
            now = self.now()
            epochs.append((self.reader.items, now - previous))
            previous = now
        self.stop_clock()

    def timed_stretch(self, loader: Loader, rest: Iterator[int], least_seconds: float) -> None:
        """Time a part of an epoch that is too long to be timed whole.

        Workers deliver in waves of one batch each, so a whole number of waves is timed.
        """
        wave, batches, restarted = max(1, self.settings.workers), 0, False
        before, began = self.samples, self.start_clock()
        while (
            batches % wave or batches < 2 * self.in_flight or self.clock() - began < least_seconds
        ):
            if next(rest, None) is None:
                rest, restarted = self.epoch(loader), True
            else:
                batches += 1
        samples, seconds = self.samples - before, self.now() - began
        if not (self.settings.persistent or restarted) and self.reader.items:
            seconds += self.figures["first_batch_s"] * samples / self.reader.items  # its share
        self.figures["epochs"].append((samples, seconds))
        self.stop_clock()
        self._read_last_memory()

    def last_epoch(self, loader: Loader) -> None:
        """Run an untimed epoch that is checked thoroughly, and read the memory near its end.

        The workers are then still alive and the queue is full, as at the first batch.
        """
        self.channel.send(Phase("check"))
        measured, share = False, self.reader.items or 0
        if self.reader.counts_all_ranks:
            share //= ranks.count()
        for seen in self.epoch(loader, thorough=True):
            if not measured and share - seen < (self.in_flight + 2) * self.settings.batch_size:
                measured = True
                self._read_last_memory()
        if not measured and ranks.count() > 1:  # the other ranks are waiting for this one
            self._read_last_memory()

    def _read_last_memory(self) -> None:
        self.stand_still(Checkpoint("last"))
        if self.settings.device == "cuda":
            self.figures["pinned_bytes"] = pinned_bytes()
