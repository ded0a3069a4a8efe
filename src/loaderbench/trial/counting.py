"""This module takes a user's batches while the clock runs."""

from typing import Any

import numpy as np
import torch

from loaderbench.contract import Settings
from loaderbench.trial.layout import (
    ATOMS,
    Layout,
    is_instance,
    is_lazy_array,
    leaves,
)

PAGE_STEP = 1021
"""One value in this many is read, as a page of memory holds 1,024 floats."""


class CountingReader:
    """This reader counts samples, and reads a value of each page or copies the batch to the GPU."""

    counts_all_ranks = False

    def __init__(self, settings: Settings, batch_samples: int, length: int | None) -> None:
        self.items, self.epoch_samples = length, 0
        self._settings, self._batch_samples = settings, batch_samples
        self._layout: Layout | None = None
        self._seen = 0

    def _read(self, value: Any) -> None:
        if is_instance(value, "PIL.Image", "Image") and self._settings.device != "cuda":
            value.load()  # `Image.open` leaves the decoding until the pixels are read
        elif is_lazy_array(value) or is_instance(value, "PIL.Image", "Image"):
            value = np.asarray(value)
        if self._settings.device == "cuda":
            self._copy_to_the_gpu(value)
        elif isinstance(value, torch.Tensor):
            is_plain = value.layout is torch.strided and not value.is_nested and value.is_cpu
            if is_plain and value.numel() > PAGE_STEP:
                (value.view(-1) if value.is_contiguous() else value)[..., ::PAGE_STEP].clone()
        elif isinstance(value, np.ndarray) and value.size > PAGE_STEP:
            (value.reshape(-1) if value.flags.c_contiguous else value)[..., ::PAGE_STEP].copy()

    def _copy_to_the_gpu(self, value: Any) -> None:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc" and value.size:
            value = torch.frombuffer(
                np.require(value, requirements=["C", "W"]).data, dtype=torch.uint8
            )
        if isinstance(value, torch.Tensor):
            value.to("cuda", non_blocking=self._settings.pin)

    def take(self, batch: Any, *, thorough: bool) -> tuple[int, Any]:
        self._layout = self._layout or Layout(batch, self._batch_samples)
        columns = list(self._layout.columns(batch))
        for column in columns:
            are_atoms = column.kind == "samples" and isinstance(next(iter(column.value), 0), ATOMS)
            for _, leaf in () if are_atoms else leaves(column.value):
                self._read(leaf)
        self._seen += self._layout.count(columns)
        return self._seen, ()

    def end_epoch(self, *, thorough: bool) -> None:
        if not self._seen:
            raise ValueError("the loader yields no sample")
        self.items = self.epoch_samples = self._seen
        self._seen = 0
