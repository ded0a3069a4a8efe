"""The adapters join a recipe to the suite. No printed script imports them."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, RandomSampler

from loaderbench.contract import About, Data, Loader, Settings
from loaderbench.contract.arguments import Signature
from loaderbench.kit import MappedBatches


def call(
    about: About, make_loader: Callable[..., Any], data: Data, settings: Settings, **given: Any
) -> Any:
    """Call a recipe's `make_loader` as its script would.

    Of `given`, it gets the arguments that it names, and the sampler or batch sampler.
    """
    parameters = inspect.signature(make_loader).parameters.values()
    names = tuple(p.name for p in parameters if p.kind != p.VAR_KEYWORD)
    signature = Signature(names, takes_options=len(names) < len(parameters))
    arguments = signature.arguments(settings, about.runs_on)
    offered = {"paths": data.paths, "cache_dir": data.scratch, "key": data.key, "shape": data.shape}
    offered |= {"rank": 0, "world_size": 1, **given}
    if signature.order == "batch_sampler":
        order = given.get("sampler") or RandomSampler(range(len(data.labels)))
        offered.setdefault("batch_sampler", BatchSampler(order, settings.batch_size, False))
    elif signature.order == "sampler" and "batch_sampler" in given:
        arguments |= {"batch_sampler": given["batch_sampler"], "batch_size": 1}
    elif signature.order == "sampler":
        arguments |= {"sampler": given["sampler"]} if "sampler" in given else {"shuffle": True}
    return make_loader(**arguments, **{name: offered[name] for name in names if name in offered})


def indices(data: Data) -> np.ndarray:
    """Return the samples' indices, which as labels tell the check which sample each `x` is."""
    return np.arange(len(data.labels), dtype=np.int64)


def adapt(
    about: About, make_loader: Callable[..., Any], data: Data, settings: Settings, **given: Any
) -> Loader:
    """Turn a recipe whose batches are `(x, label)` into a loader of `(x, label, index)`."""
    labels = data.labels
    batches = call(about, make_loader, data, settings, **{"labels": indices(data), **given})
    return MappedBatches(
        batches, lambda x, index: (x, torch.from_numpy(labels[index.numpy()]), index)
    )
