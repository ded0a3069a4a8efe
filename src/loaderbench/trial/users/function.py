"""This module times or records a loader of the user's, on the course that every trial takes."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import torch
from torch.utils.data import DataLoader, IterableDataset, IterDataPipe

from loaderbench import kit
from loaderbench.contract import Settings
from loaderbench.contract.settings import RULES, SETTINGS_BY_TORCHS_NAME
from loaderbench.kit.loading import seeds
from loaderbench.system.clock import RunningClock
from loaderbench.trial import course
from loaderbench.trial.channel import Channel
from loaderbench.trial.consumer import Consumer
from loaderbench.trial.messages import (
    Findings,
    Found,
    FunctionTask,
    LoaderTask,
    Order,
    Phase,
    Recording,
)
from loaderbench.trial.users import loaders
from loaderbench.trial.users.reader import CountingReader
from loaderbench.trial.users.recording import Recorder
from loaderbench.trial.users.seeding import Seeding
from loaderbench.trial.users.source import imported
from loaderbench.trial.users.split import SplitWatch
from loaderbench.trial.users.survey import named_parameters


def usable_device(wanted: str) -> Literal["cpu", "cuda"]:
    """Return "cuda" if it is wanted and works, and otherwise "cpu".

    A GPU can be present and of no use: torch is a CPU build, or the driver is too old.
    """
    if wanted == "cuda":
        with suppress(AssertionError, RuntimeError):  # a CPU build raises the first
            torch.zeros(1).to("cuda")
            return "cuda"
    return "cpu"


def _call(function: Callable[..., Any], arguments: dict[str, Any], settings: Settings) -> Any:
    """Call the user's function, whose parameters keep their defaults unless `--set` names them.

    A parameter without a default gets the setting of its name.
    """
    named = {}
    for parameter in named_parameters(function):
        name = SETTINGS_BY_TORCHS_NAME.get(parameter.name, parameter.name)
        if name in arguments:
            is_path = isinstance(parameter.default, os.PathLike)
            named[parameter.name] = Path(arguments[name]) if is_path else arguments[name]
        elif parameter.default is parameter.empty and name in RULES:
            named[parameter.name] = getattr(settings, name)
    return function(**named)


class UsersTrial:
    """This trial times or records a user's loader. `found` is what is known of it already."""

    def __init__(self, order: Order, task: LoaderTask, channel: Channel, found: Findings) -> None:
        self.task, self.channel, self.found = task, channel, found
        if task.as_is and task.is_tuned:
            device = usable_device(order.settings.device)
            order = replace(order, settings=replace(order.settings, device=device))
        self.order, self.settings = order, order.settings
        course.configure(order)

    def _describe(self, made: Any, loader: Any) -> None:
        found, device = self.found, self.settings.device
        # Without NVML's binding, a GPU goes unseen that their loader pins for all the same.
        pin = loader.pin_memory and device == "cuda"
        found["settings"] = loaders.settings_of(loader) | {"device": device, "pin": pin}
        takes_the_arguments = isinstance(made, IterableDataset)  # as WebLoader does
        found["kind"] = type(made if takes_the_arguments else loader).__name__
        found["kit_fits"] = type(made) is DataLoader and not isinstance(made.dataset, IterDataPipe)
        found["call"] = loaders.kept_arguments(loader)
        if loader.pin_memory and device == "cpu":  # nothing here can judge it
            found["call"].append("pin_memory=True")

    def _adopted(self, made: Any) -> Any:
        """Return the loader with the settings that it is to be measured under, and report on it."""
        loader = loaders.torch_loader_in(made)
        self.found["length"] = loaders.length_of(made)
        if loader is not None:
            self._describe(made, loader)
            if self.task.as_is:
                self.settings = replace(self.settings, **self.found["settings"])
            if self.task.is_tuned:
                loaders.apply(self.settings, loader)
            if self.task.with_kit:
                made = kit.DataLoader.from_torch(loader)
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
        reader = CountingReader(self.settings, 0, None)
        clock = RunningClock(Path(self.order.clock_file))
        consumer = Consumer(self.settings, reader, self.channel, clock)
        made = self._adopted(course.prepare(consumer, build, freeze=self.settings.freeze))
        samples = purpose.first_batch_samples or loaders.batch_samples(made)
        consumer.settings = replace(self.settings, batch_size=samples or 1)
        consumer.reader = reader = CountingReader(self.settings, samples, self.found["length"])
        watch = SplitWatch(loaders.torch_loader_in(made)) if self.task.is_tuned else None
        epochs = loaders.Repeating(made, build)
        figures = course.run_epochs(
            consumer, epochs, self.order.least_seconds, purpose.longest_epoch_s
        )
        if reader.epoch_samples:
            self.found["epoch_samples"] = reader.epoch_samples
        else:
            self.found["seen"] = consumer.samples
        if watch:
            watch.check(has_ended=bool(reader.epoch_samples))
            self.found["asks_for_its_worker"] = watch.has_asked
        self.channel.send(Found(self.found))
        return figures | {"prepare_s": figures["prepare_s"] + built_s}

    def _record(self, plan: Recording, build: Callable[[], Any], module: Any) -> None:
        self.channel.ask(Phase("prepare"))
        seeding = Seeding(Path(self.order.scratch))
        seeding.follow_all_datasets(getattr(module, "__name__", ""))
        seeding.begin_seeded_epoch("build")
        began = time.monotonic()
        epochs = loaders.Repeating(self._adopted(build()), build)
        build_s = time.monotonic() - began
        self.channel.send(Phase("check"))
        canonical = None if self.task.is_tuned else getattr(module, "canonical", None)
        self.found |= Recorder(plan, seeding, epochs, canonical, self.channel).run(build_s)
        self.channel.send(Found(self.found))


def run(order: Order, task: FunctionTask, channel: Channel) -> dict[str, Any]:
    trial = UsersTrial(order, task, channel, {})
    seeds.seed_from("import")  # so that a split which the file draws is the same in every process
    module = imported(task.source, channel)
    function = getattr(module, task.function)
    code = getattr(function, "__code__", None)
    if code:  # a fault that has no line of its own is put down to the function
        trial.found["place"] = [code.co_filename, code.co_firstlineno]
        channel.send(Found(trial.found))

    def build() -> Any:
        made = _call(function, task.arguments, trial.settings)
        trial.found["is_dataset"] = loaders.is_dataset(made, strictly=not task.is_tuned)
        if trial.found["is_dataset"]:
            is_stream = isinstance(made, IterableDataset)
            return trial.settings.dataloader(made, shuffle=not is_stream)
        is_usable = loaders.torch_loader_in(made) is not None
        if not (is_usable or (hasattr(made, "__iter__") and not task.is_tuned)):
            kind = type(made).__name__
            raise TypeError(f"{task.function}() returned {kind}, not a Dataset or DataLoader")
        return made

    return trial.run(build, module)
