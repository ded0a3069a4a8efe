"""This module runs a trial of a suite's strategy, on a workload whose right output is known."""

import multiprocessing
from pathlib import Path
from typing import Any

import torch

from loaderbench.common.errors import Wrong
from loaderbench.common.files import folder_bytes
from loaderbench.contract import Settings, Unsupported
from loaderbench.contract.data import WithFigures
from loaderbench.system.clock import RunningClock
from loaderbench.system.memory import pagecache
from loaderbench.trial import course, ranks, variants
from loaderbench.trial.channel import Channel
from loaderbench.trial.check import Checker
from loaderbench.trial.consumer import Consumer
from loaderbench.trial.messages import Order, StrategyTask
from loaderbench.workloads.base import Manifest


class _CheckingReader:
    counts_all_ranks = True

    def __init__(self, checker: Checker, settings: Settings) -> None:
        self.checker, self.settings = checker, settings
        self.items: int | None = checker.items

    def take(self, batch: Any, *, thorough: bool) -> tuple[int, Any]:
        if not isinstance(batch, tuple | list) or len(batch) != 3:
            raise Wrong("a batch is not (x, label, index)")
        x, label, index = batch
        if self.settings.device == "cuda" and isinstance(x, torch.Tensor):
            x = x.to("cuda", non_blocking=self.settings.pin)
        self.checker.take((x, label, index), thorough=thorough)
        return self.checker.seen, (x, label)

    def end_epoch(self, *, thorough: bool) -> None:
        self.checker.end_epoch(thorough=thorough)


def run(order: Order, task: StrategyTask, channel: Channel) -> dict[str, Any]:
    settings = order.settings
    folder, scratch = Path(task.folder), Path(order.scratch)
    course.configure(order)
    if settings.start_method == "forkserver":
        multiprocessing.set_forkserver_preload(["torch", task.module] if settings.preload else [])
    if task.distributed:
        ranks.join()
    strategy = variants.namespace_of(task.module, task.variant)
    manifest = Manifest.load(folder)
    data = manifest.data(folder, scratch)
    about = strategy.get("ABOUT")
    checker = Checker(folder, manifest, settings, bare=task.bare, about=about)
    clock = RunningClock(Path(order.clock_file))
    consumer = Consumer(settings, _CheckingReader(checker, settings), channel, clock)
    if task.bare and settings.train_model:
        raise Unsupported("a ceiling's batches hold nothing that a model could train on")
    if checker.items < ranks.count():
        raise Unsupported("there are fewer samples than ranks")
    if not manifest.partly_read:
        pagecache.warm(data.paths)

    freeze = settings.freeze and "gc" not in strategy  # it would make their collections free
    loader = course.prepare(consumer, lambda: strategy["loader"](data, settings), freeze=freeze)
    if settings.cache == "cold":
        pagecache.evict(data.paths + [str(path) for path in scratch.rglob("*") if path.is_file()])
    figures = course.run_epochs(consumer, loader, order.least_seconds)
    if isinstance(loader, WithFigures):
        figures |= loader.figures()
    if checker.padding_share is not None:
        figures["padding_share"] = checker.padding_share
    return figures | {
        "disk_bytes": folder_bytes(scratch),
        "mean_error": checker.mean_error,
        "shuffle": checker.shuffle,
        **checker.account,
    }
