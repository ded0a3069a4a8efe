"""This module describes a loader by reading its attributes."""

import multiprocessing
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from . import census, schema
from .batches import is_a, is_iterable

DATA = "torch.utils.data"


def unwrapped(dataset: Any) -> tuple[Any, list[Any]]:
    """Return the Dataset inside any `Subset`s, and those `Subset`s from the outermost inward.

    `random_split` makes `Subset`s too.
    """
    wrappers = []
    while is_a(dataset, DATA, "Subset"):
        wrappers.append(dataset)
        dataset = dataset.dataset
    return dataset, wrappers


def dataset_name(dataset: Any) -> str:
    return type(unwrapped(dataset)[0]).__name__


def inner_index(dataset: Any, index: Any) -> Any:
    """Translate an index of `dataset` to that of the Dataset that `unwrapped` gives."""
    for wrapper in unwrapped(dataset)[1] if type(index) is int else ():
        index = int(wrapper.indices[index])
    return index


def samplers(loader: Any) -> Iterator[Any]:
    """Yield a loader's nested samplers, from the outermost inward."""
    current = loader.batch_sampler if loader.batch_sampler is not None else loader.sampler
    for _ in range(8):
        if current is None:
            return
        yield current
        inside = census.attributes(current)
        current = inside.get("batch_sampler", inside.get("sampler"))


def shuffles(loader: Any) -> bool:
    """Return whether a loader may shuffle: it is map-style, and not known to read in order."""
    if is_iterable(loader.dataset):
        return False
    *_, innermost = samplers(loader)
    in_order = is_a(innermost, DATA, "SequentialSampler") or isinstance(innermost, range | list)
    return not in_order and bool(getattr(innermost, "shuffle", True))


def name_of(loader: Any, line: str) -> str:
    dataset = dataset_name(loader.dataset)
    return f"the {type(loader).__name__} of {dataset} at {line.partition(census.BEFORE_CODE)[0]}"


def world_size() -> int:
    distributed = sys.modules["torch"].distributed
    if distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_world_size())
    return int(size) if (size := os.environ.get("WORLD_SIZE", "")).isdigit() else 1


def rank() -> int:
    distributed = sys.modules["torch"].distributed
    if distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_rank())
    return int(number) if (number := os.environ.get("RANK", "")).isdigit() else 0


def _draws_by_chance(sampler: Any) -> bool:
    if is_a(sampler, DATA, "RandomSampler"):
        return bool(sampler.replacement or sampler.num_samples != len(sampler.data_source))
    return is_a(sampler, DATA, "WeightedRandomSampler")


def of_loader(loader: Any, line: str) -> schema.LoaderFacts:
    context = getattr(loader, "multiprocessing_context", None) or multiprocessing
    dataset, wrappers = unwrapped(loader.dataset)
    workers = int(getattr(loader, "num_workers", 0))
    on_threads = getattr(loader, "use_threads", False)
    batch_size = getattr(loader, "batch_size", None)
    facts = schema.LoaderFacts(
        name_of(loader, line),
        dataset=type(dataset).__name__,
        fetches_batches=hasattr(type(dataset), "__getitems__"),
        workers=0 if on_threads else workers,
        prefetch=int(getattr(loader, "prefetch_factor", 0) or 0),
        persistent=bool(getattr(loader, "persistent_workers", False)),
        batch_size=batch_size or getattr(loader.batch_sampler, "batch_size", None),
        start_method=context.get_start_method(allow_none=True)
        or multiprocessing.get_all_start_methods()[0],
        code=line.partition(census.BEFORE_CODE)[2],
        threads=workers if on_threads else getattr(loader, "threads", 0),
        wrappers=len(wrappers),
        iterable=is_iterable(loader.dataset),
        shuffles=shuffles(loader),
        world_size=world_size(),
        rank=rank(),
    )
    with suppress(TypeError, NotImplementedError):
        if facts.iterable:
            facts.stream_length = len(loader.dataset)
        else:
            facts.length = len(loader.dataset)
            facts.batches = len(loader)
    if chain := list(samplers(loader)):
        facts.sampler = type(chain[-1]).__name__
        facts.draws_by_chance = any(map(_draws_by_chance, chain))
    usual_length = sys.modules[DATA].DistributedSampler.__len__
    for place, sampler in enumerate(chain):
        if getattr(type(sampler), "__len__", None) is usual_length:
            facts.splitter, facts.replicas = type(sampler).__name__, sampler.num_replicas
            held = census.attributes(sampler)
            numbers = {name: held.get(name) for name in ("seed", "epoch", "rank")}
            facts.split_by = {name: one for name, one in numbers.items() if type(one) is int}
            outer = [type(one).__name__ for one in chain[:place]]
            facts.split_again_by = next((name for name in outer if name != "BatchSampler"), "")
    return facts
