"""This module takes a batch of any structure apart, into the samples of a record."""

from contextlib import suppress
from typing import Any

import numpy as np
import torch

from loaderbench.check.record import TEXT, Sample, Writer
from loaderbench.trial import layout

WHOLE_BATCH = "batch"
"""This is the name of the field, where a batch is a single array."""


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


class Unbatcher:
    def __init__(self, writer: Writer, batch_samples: int) -> None:
        """`batch_samples` is the loader's batch size, or 0 if it does not say."""
        self.writer, self.record, self.batch_samples = writer, writer.record, batch_samples
        self.layout: layout.Layout | None = None
        self.on_gpu = False

    def _fields(self, value: Any, name: str) -> Sample:
        found = {}
        for path, leaf in layout.leaves(value, name):
            self.on_gpu |= getattr(leaf, "is_cuda", False) is True
            found[path or WHOLE_BATCH] = self.writer.add(*_as_array(leaf))
        return found

    def samples(self, batch: Any) -> list[Sample]:
        if not self.layout:
            self.layout = layout.Layout(batch, self.batch_samples)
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
