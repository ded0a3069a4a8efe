"""Writing down the samples of two or three seeded epochs, for `loaderbench.outputs` to judge."""

import numbers
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from loaderbench.outputs.record import TEXT, Epoch, Sample, Writer
from loaderbench.trial.channel import Channel
from loaderbench.trial.messages import Findings, Recording
from loaderbench.trial.users import layout, loaders
from loaderbench.trial.users.seeding import Seeding

PREFIX_S, PREFIX_SAMPLES = 2, 2048
"""Of an epoch that is too long to be read whole, the start is kept, up to either of these."""
LEAST_BATCHES = 4
WHOLE_BATCH = "batch"
"""The name of the field, where a batch is a single array."""


def _as_array(value: Any) -> tuple[np.ndarray, str]:
    if isinstance(value, torch.Tensor):
        dtype = str(value.dtype).removeprefix("torch.")
        value = value.detach().as_subclass(torch.Tensor) if not value.is_nested else value.values()
        value = (value.dequantize() if value.is_quantized else value).to_dense().cpu()
        is_numpys = not dtype.startswith(("bfloat", "float8"))
        return (value if is_numpys else value.float()).resolve_conj().resolve_neg().numpy(), dtype
    with suppress(ValueError):  # a ragged list
        if (
            not isinstance(value, str | bytes)
            and (array := np.asarray(value)).dtype.kind in "biufc"
        ):
            return array, array.dtype.name
    plain = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    text = str(list(plain) if isinstance(plain, tuple) else plain)
    encoded = plain if isinstance(plain, bytes) else text.encode(errors="surrogatepass")
    return np.frombuffer(encoded, np.uint8), TEXT


class _NotedBatches:
    """Stands in for a batch sampler, and notes the indices that it gives."""

    def __init__(self, sampler: Any) -> None:
        self.noted_sampler = sampler
        self.noted: list[list[Any]] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("noted_sampler"), name)

    def __len__(self) -> int:
        return len(self.noted_sampler)

    def __iter__(self) -> Iterator[Any]:
        noted = self.noted = []
        for indices in self.noted_sampler:
            listed = indices.tolist() if hasattr(indices, "tolist") else indices
            noted.append(listed if isinstance(listed, list | tuple) else [])  # type: ignore[arg-type]
            yield indices


class Recorder:
    def __init__(
        self,
        plan: Recording,
        seeding: Seeding,
        epochs: loaders.Repeating,
        canonical: Callable[[Any], Any] | None,
        channel: Channel,
    ) -> None:
        self.plan, self.seeding, self.epochs, self.channel = plan, seeding, epochs, channel
        self.canonical = canonical or (lambda batch: batch)
        self.writer = Writer(Path(plan.folder))
        self.record, self.on_gpu = self.writer.record, False
        self.loader = loaders.torch_loader_in(epochs.made)
        self.layout: layout.Layout | None = None
        self.sampler: _NotedBatches | None = None
        if self.loader is not None:
            seeding.follow(self.loader)
            if isinstance(self.loader.dataset, torch.utils.data.IterableDataset):
                self.record.stream_workers = self.loader.num_workers
                self.record.drops_some = self.loader.drop_last
            elif self.loader.batch_sampler is not None:
                self._follow_sampler(self.loader)

    def _follow_sampler(self, loader: Any) -> None:
        if loader.batch_size:
            with suppress(TypeError, NotImplementedError):
                self.record.length = len(loader.sampler)
                left_over = self.record.length % loader.batch_size
                self.record.drops_some = bool(loader.drop_last and left_over)
        if getattr(loader, "in_order", True):
            self.sampler = vars(loader)["batch_sampler"] = _NotedBatches(loader.batch_sampler)

    def _fields(self, value: Any, name: str) -> Sample:
        found = {}
        for path, leaf in layout.leaves(value, name):
            self.on_gpu |= getattr(leaf, "is_cuda", False) is True
            found[path or WHOLE_BATCH] = self.writer.add(*_as_array(leaf))
        return found

    def _samples(self, batch: Any) -> list[Sample]:
        if not self.layout:
            self.layout = layout.Layout(batch, loaders.batch_samples(self.epochs.made))
            self.record.batch_samples = self.layout.first_count
        if self.layout.is_one_sample:
            return [self._fields(batch, "")]
        columns = list(self.layout.columns(batch))
        samples: list[Sample] = [{} for _ in range(self.layout.count(columns))]
        for name, kind, value in columns:
            if layout.length_of(layout.Column(name, kind, value)) != len(samples):
                shared = self._fields(value, name)
                self.record.batch_fields |= shared.keys()
                parts = [shared] * len(samples)
            elif kind == "samples" or getattr(value, "is_nested", False):
                rows = value if kind == "samples" else value.unbind()
                parts = [self._fields(row, name) for row in rows]
            else:
                parts = self._rows(value.swapaxes(0, 1) if kind == "columns" else value, name)
            for sample, part in zip(samples, parts, strict=True):
                sample.update(part)
        return samples

    def _rows(self, stacked: Any, name: str) -> list[Sample]:
        if isinstance(stacked, np.ndarray) and stacked.dtype.kind not in "biufc":
            return [self._fields(row, name) for row in stacked]
        self.on_gpu |= getattr(stacked, "is_cuda", False)
        (array, dtype), name = _as_array(stacked), name or WHOLE_BATCH
        self.record.stacked_fields.add(name)
        return [{name: self.writer.add(array[row, ...], dtype)} for row in range(len(array))]

    def _indices(self, sizes: list[int]) -> list[Any]:
        noted = self.sampler.noted[: len(sizes)] if self.sampler else []
        keys = [key[0] if isinstance(key, tuple) else key for batch in noted for key in batch]
        is_plain = all(isinstance(key, numbers.Integral | str) for key in keys)
        return keys if is_plain and list(map(len, noted)) == sizes else []

    def _epoch(self, number: int, most_samples: int, seconds: float) -> Epoch:
        whole = number and self.record.epochs[0].ended
        self.seeding.begin_epoch(number, order=number if whole else 0, samples=number // 2)
        loaders.set_epoch(self.epochs.made, number)
        if self.sampler:
            self.sampler.noted = []
        epoch, sizes, began, prefix = Epoch(), [], 0.0, 0
        length = loaders.length_of(self.epochs.made)
        for batch in self.epochs:
            samples = self._samples(self.canonical(batch))
            epoch.samples += samples
            sizes.append(len(samples))
            self.channel.beat()
            began = began or time.monotonic()  # so that the workers' start does not count
            spent, count = time.monotonic() - began, len(epoch.samples)
            is_early = spent < PREFIX_S and count <= PREFIX_SAMPLES
            if is_early or len(sizes) <= LEAST_BATCHES:
                prefix = count
                is_too_long = False
            else:
                expected = max(count, (length or 0) - 2 * len(samples))
                is_slow = spent > PREFIX_S and spent * expected / max(1, count) > seconds
                is_too_long = expected > most_samples or is_slow
            if is_too_long or (number and not whole and count >= most_samples):
                break
        else:
            epoch.ended = True
        epoch.indices = self._indices(sizes)
        if not epoch.ended and not number:
            del epoch.samples[prefix:], epoch.indices[prefix:]
        return epoch

    def run(self) -> Findings:
        record, plan = self.record, self.plan
        self.seeding.forget_draws()  # those of building the loader, which no epoch repeats
        record.epochs.append(first := self._epoch(0, plan.most_samples, plan.seconds))
        if not first.samples:
            raise ValueError("the loader yields no sample")
        most = plan.most_samples if first.ended else len(first.samples)
        record.epochs.append(self._epoch(1, most, 3 * plan.seconds))
        record.draws = self.seeding.draws()
        if any(record.draws.values()):
            record.epochs.append(self._epoch(2, most, 3 * plan.seconds))
        record.is_rebuilt = self.epochs.is_rebuilt
        self.writer.close()
        return {"on_gpu": self.on_gpu}
