"""This module times or records the loader that it is handed, on the course of every trial."""

import pkgutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from loaderbench.system.clock import RunningClock
from loaderbench.trial import course, ranks
from loaderbench.trial.building import loaders, sites
from loaderbench.trial.channel import Channel
from loaderbench.trial.consumer import Consumer
from loaderbench.trial.counting import CountingReader
from loaderbench.trial.messages import (
    Counting,
    Findings,
    Found,
    Inspection,
    LoaderTask,
    Order,
    Phase,
    Recording,
)
from loaderbench.trial.recording import entropy
from loaderbench.trial.recording.recorder import Recorder
from loaderbench.trial.recording.seeding import Seeding
from loaderbench.trial.recording.shares import ShareWriter


class LoaderTrial:
    """This trial times or records a user's loader. `found` is what is known of it already."""

    def __init__(self, order: Order, task: LoaderTask, channel: Channel, found: Findings) -> None:
        self.order, self.task, self.channel, self.found = order, task, channel, found
        self.settings = order.settings
        course.configure(order)

    def _rewritten(self, made: Any) -> Any:
        """Return the loader after the task's rewrites, and report on it."""
        if self.task.rewrites and (loader := loaders.torch_loader_in(made)) is not None:
            self.found |= {"sites": sites.of(loader), "is_rebuilt": sites.is_rebuilt(loader)}
        for rewrite in self.task.rewrites:
            made = pkgutil.resolve_name(rewrite)(made, self.settings, self.task.options)
        self.found |= loaders.findings_of(made, self.settings.device)
        self.settings = replace(self.settings, **self.found.get("settings", {}))
        self.channel.send(Found(self.found))
        return made

    def run(
        self, build: Callable[[], Any], module: Any = None, built_s: float = 0
    ) -> dict[str, Any]:
        """Time or record the loader that `build` returns, and return the figures.

        `built_s` is the time that has gone into building the loader already.
        """
        purpose = self.task.purpose
        if isinstance(purpose, Recording):
            self._record(purpose, build, module)
            return {}
        if isinstance(purpose, Counting):
            self.channel.send(Phase("check"))
            epochs = loaders.Repeating(self._rewritten(build()), build)
            ShareWriter(purpose, epochs, getattr(module, "canonical", None), self.channel).run()
            return {}
        if isinstance(purpose, Inspection):
            self.channel.send(Phase("check"))
            inspect = pkgutil.resolve_name(purpose.function)
            inspect(self._rewritten(build()), self.task.options, self.channel)
            return {}
        reader = CountingReader(self.settings, 0, None)
        clock = RunningClock(Path(self.order.clock_file))
        consumer = Consumer(self.settings, reader, self.channel, clock)
        made = self._rewritten(course.prepare(consumer, build, freeze=self.settings.freeze))
        samples = purpose.first_batch_samples or loaders.batch_samples(made)
        consumer.settings = replace(self.settings, batch_size=samples or 1)
        consumer.reader = reader = CountingReader(self.settings, samples, self.found["length"])
        epochs = loaders.Repeating(made, build, sets_epoch=self.task.distributed)
        figures = course.run_epochs(
            consumer, epochs, self.order.least_seconds, purpose.longest_epoch_s
        )
        shares = ranks.from_all((figures["epochs"], reader.epoch_samples, consumer.samples))
        timed, whole, seen = zip(*shares, strict=True)
        figures["epochs"] = [
            (sum(samples for samples, _ in of_ranks), of_ranks[0][1])
            for of_ranks in zip(*timed, strict=True)
        ]
        if all(whole):
            self.found["epoch_samples"] = sum(whole)
        else:
            self.found["seen"] = sum(seen)
        self.channel.send(Found(self.found))
        return figures | {"prepare_s": figures["prepare_s"] + built_s}

    def _record(self, plan: Recording, build: Callable[[], Any], module: Any) -> None:
        self.channel.ask(Phase("prepare"))
        seeding = Seeding(Path(self.order.scratch))
        seeding.follow_all_datasets(getattr(module, "__name__", ""))
        seeding.begin_seeded_epoch("build")
        began = time.monotonic()
        epochs = loaders.Repeating(self._rewritten(build()), build)
        build_s = time.monotonic() - began
        entropy.restore()
        self.channel.send(Phase("check"))
        canonical = getattr(module, "canonical", None)
        self.found |= Recorder(plan, seeding, epochs, canonical, self.channel).run(build_s)
        self.channel.send(Found(self.found))
