"""Every timed trial takes this course: prepare, a first epoch, timed epochs and a last epoch."""

import gc
import math
import multiprocessing
import sys
from collections.abc import Callable
from typing import Any

import torch

from loaderbench.contract import Unsupported
from loaderbench.trial.consumer import Consumer
from loaderbench.trial.messages import Order, Phase


def configure(order: Order) -> None:
    settings = order.settings
    if (settings.device == "cuda" or settings.pin) and not torch.cuda.is_available():
        raise Unsupported("torch cannot use the GPU: it is a CPU build, or the driver is too old")
    if settings.start_method not in multiprocessing.get_all_start_methods():
        raise Unsupported(f"this system has no {settings.start_method} start method")
    torch.set_num_threads(settings.torch_threads or order.threads)
    torch.manual_seed(order.repeat)


def prepare(consumer: Consumer, build: Callable[[], Any], *, freeze: bool) -> Any:
    gc.collect()  # so that no trial inherits a full collection that the imports had made due
    consumer.stand_still(Phase("prepare"))
    consumer.calibrate_steps()
    began = consumer.now()
    loader = build()
    consumer.figures["prepare_s"] = consumer.now() - began
    if freeze:
        gc.freeze()
    return loader


def run_epochs(
    consumer: Consumer, loader: Any, least_seconds: float, longest_epoch_s: float = math.inf
) -> dict[str, Any]:
    """Run a trial's epochs and return its figures.

    If an epoch is longer than `longest_epoch_s`, only a stretch of it is timed.
    """
    consumer.stand_still(Phase("first epoch"))
    if consumer.settings.cache == "cold":
        consumer.cold_epoch(loader)
        consumer.last_epoch(loader)
    elif rest := consumer.first_epoch(loader, longest_epoch_s):
        consumer.timed_stretch(loader, rest, least_seconds)
    else:
        consumer.timed_epochs(loader, least_seconds)
        consumer.last_epoch(loader)
    if consumer.settings.gil == "off" and getattr(sys, "_is_gil_enabled", lambda: True)():
        raise Unsupported("the GIL was on at the end of the trial")
    return consumer.figures | {"threads": torch.get_num_threads()}
