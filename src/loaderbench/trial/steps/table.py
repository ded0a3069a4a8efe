"""This module gives the steps of a loader's sample as rows, from the read to the worker's trip."""

import copy
import itertools
import multiprocessing
import numbers
import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset, Subset

from loaderbench.kit.loading import rngs
from loaderbench.kit.rewriting.dataset import innermost
from loaderbench.kit.rewriting.parsing import pipeline_of
from loaderbench.kit.rewriting.pipeline import Pipeline, Step
from loaderbench.trial.building import loaders
from loaderbench.trial.channel import Channel
from loaderbench.trial.messages import Findings, Found, StepRow
from loaderbench.trial.steps import changing
from loaderbench.trial.steps.profile import Profile, bytes_of

LEAST_SAMPLES, MOST_SAMPLES, WATCHED_S = 3, 32, 0.6
TRIP_BATCHES = 4


def _inner_index(dataset: Any, index: Any) -> Any:
    if type(dataset) is not Subset:
        return index
    inner = dataset.indices[index]
    return _inner_index(dataset.dataset, int(inner) if isinstance(inner, torch.Tensor) else inner)


def _some_indices(loader: DataLoader[Any]) -> list[Any]:
    """Return indices of the innermost Dataset from all over the data, in the sampler's own type."""
    batches = loader.batch_sampler or ([index] for index in loader.sampler)
    indices = list(itertools.islice(itertools.chain.from_iterable(batches), 100 * MOST_SAMPLES))
    chosen = random.Random(0).sample(indices, min(len(indices), MOST_SAMPLES))
    return [_inner_index(loader.dataset, index) for index in chosen]


def _row(name: str, seconds: float, size: float, place: str = "") -> StepRow:
    fields = {"seconds": seconds, "output_bytes": round(size), "place": place}
    return {"name": name, **fields, "random": False, "depends_on_epoch": False}  # type: ignore[typeddict-item]


class Steps:
    """This class runs a loader's steps in this process. `beat` shows that it has not hung."""

    def __init__(self, loader: DataLoader[Any], beat: Callable[[], None]) -> None:
        self.loader, self.beat = loader, beat
        self.dataset = innermost(loader.dataset)
        self.batch_size = loaders.batch_samples(loader) or 1
        self.indices: list[Any] = []
        self.samples: list[Any] = []
        self.rows: list[StepRow] = []
        self.collating_s = 0.0
        self.has_own_generator = False
        """This is true if a step draws from a generator that each worker has a copy of."""
        self.reads_changing_data = False
        """This is true if the script changes anything that a sample is made from."""
        torch.set_num_threads(1)  # as in a worker
        if isinstance(self.dataset, IterableDataset):
            self._read_a_stream()
        else:
            self._read_by_indices()

    @property
    def takes_numbers(self) -> bool:
        return bool(self.indices) and all(isinstance(i, numbers.Integral) for i in self.indices)

    def depends_on_epoch(self, step: Step) -> bool:
        return self._changing.reaches(step.relies_on)

    def _read_a_stream(self) -> None:
        stream, began = iter(self.dataset), 0.0
        for sample in itertools.islice(stream, MOST_SAMPLES + 1):
            self.samples.append(sample)
            began = began or time.perf_counter()  # the first one fills any buffer
            self.beat()
        seconds = (time.perf_counter() - began) / max(1, len(self.samples) - 1)
        size = bytes_of(self.samples) / len(self.samples)
        self.rows.append(_row(f"next({type(self.dataset).__name__})", seconds, size))
        self.rows[0]["random"] = self.rows[0]["depends_on_epoch"] = None

    def _read_by_indices(self) -> None:
        pipeline = pipeline_of(self.dataset)
        transforms = [step.transform for step in pipeline.steps if hasattr(step, "transform")]
        self._changing = changing.in_the_script([self.dataset, *transforms])
        watches = [pipeline.watch, *(step.relies_on for step in pipeline.steps)]
        self.reads_changing_data = any(self._changing.reaches(w, also_data=True) for w in watches)
        indices = _some_indices(self.loader)
        Profile(pipeline, {}).watch(indices[0])  # which imports and opens what is needed once
        self.generators = rngs.RngSearch().find({"dataset": self.dataset})
        profile, began = Profile(pipeline, self.generators), time.monotonic()
        for index in indices:
            if len(self.indices) < LEAST_SAMPLES or time.monotonic() - began < WATCHED_S:
                profile.watch(index)
                self.indices.append(index)
                self.beat()
        if has_epochs := callable(getattr(self.dataset, "set_epoch", None)):
            self.dataset.set_epoch(1)
        states = rngs.states_of(self.generators)
        for index in self.indices:
            profile.time(index)
            self.beat()
        self.has_own_generator = states != rngs.states_of(self.generators)
        self.samples, self.costs = profile.samples, profile.finish()
        self.unsteady = [
            step
            for step, cost in zip(pipeline.steps, self.costs, strict=True)
            if cost.draws or cost.varies or self.depends_on_epoch(step)
        ]
        self._add_rows(pipeline, has_epochs=has_epochs)

    def _add_rows(self, pipeline: Pipeline, *, has_epochs: bool) -> None:
        for step, name, cost in zip(pipeline.steps, pipeline.names(), self.costs, strict=True):
            if not name:
                continue
            reading_s = min(cost.reading_s, cost.seconds) if cost.read_bytes >= 1024 else 0
            if reading_s:
                self.rows.append(_row("Read the file", reading_s, cost.read_bytes, step.place))
            row = _row(name, cost.seconds - reading_s, cost.output_bytes, step.place)
            by_epoch = self.depends_on_epoch(step) or (has_epochs and cost.varies > cost.draws)
            row["random"] = cost.draws or (cost.varies and not by_epoch)
            row["depends_on_epoch"] = by_epoch
            self.reads_changing_data |= by_epoch
            self.rows.append(row)

    def batch_of(self, samples: list[Any]) -> Any:
        """Return what the collate function takes, in copies that it may change."""
        if self.loader.batch_sampler is None:
            return copy.deepcopy(samples[0])
        return list(map(copy.deepcopy, itertools.islice(itertools.cycle(samples), self.batch_size)))

    def add_the_batch(self) -> None:
        """Add rows for the collate function, and for what a worker needs beyond that."""
        collate, times = self.loader.collate_fn, []
        for _ in range(2):
            samples, began = self.batch_of(self.samples), time.perf_counter()
            batch = collate(samples)
            times.append(time.perf_counter() - began)
        seconds = self.collating_s = min(times) / self.batch_size
        size = bytes_of(batch) / self.batch_size
        name = getattr(collate, "__name__", type(collate).__name__)
        self.rows.append(_row(name, seconds, size, getattr(collate, "__module__", "")))
        if "fork" not in multiprocessing.get_all_start_methods():
            return
        given = [self.batch_of(self.samples) for _ in range(TRIP_BATCHES + 1)]
        arrivals = [
            time.perf_counter()
            for _ in DataLoader(
                given,  # type: ignore[arg-type]
                batch_size=None,
                collate_fn=collate,
                num_workers=1,
                prefetch_factor=1,
                multiprocessing_context="fork",
            )
        ]
        whole_s = min(b - a for a, b in itertools.pairwise(arrivals)) / self.batch_size
        self.rows.append(_row("The trip from the worker", max(0, whole_s - seconds), size))


def reported(loader: DataLoader[Any], found: Findings, channel: Channel) -> Steps:
    """Time a loader's steps, and send each finding as soon as it is known."""
    steps = Steps(loader, channel.beat)
    found["steps"], found["reads_changing_data"] = steps.rows, steps.reads_changing_data
    found["has_own_generator"] = steps.has_own_generator
    channel.send(Found(found))
    with suppress(Exception):  # a collate function may take only the batches of its own sampler
        steps.add_the_batch()
    channel.send(Found(found))
    return steps


def inspect(made: Any, _: dict[str, Any], channel: Channel) -> None:
    """Report the steps of what a user's function has returned."""
    if (loader := loaders.torch_loader_in(made)) is None:
        channel.send(Found({"why_no_steps": "it is no DataLoader, so its Dataset is not known"}))
    else:
        reported(loader, Findings(), channel)
