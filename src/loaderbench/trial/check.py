"""This module reads every batch of a strategy and judges it against the workload's reference.

In every epoch it copies out one value from each page of each sample, so lazy views do their work,
and judges those probes with the labels and the order when the epoch ends. In one untimed epoch it
compares every value. Its buffers are allocated before the first batch, and so are not growth.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch

from loaderbench.check import mixing, rules
from loaderbench.common.errors import Wrong
from loaderbench.contract import About, Batch, Settings
from loaderbench.trial import device_check, own_crops, ranks
from loaderbench.workloads.base import Manifest, probe_positions

CHUNK_VALUES = 2**16
PROBE_SLACK = 2
"""Probes get this many times the tolerance, as their mean is noisier than the whole sample's."""
LOSSY_SLACK = 4
"""A lossy copy gets this many times the tolerance. Another crop of the photo is far beyond it."""
LEAST_TO_JUDGE_ORDER = 16
REFERENCE = "the workload"


class Checker:
    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        settings: Settings,
        *,
        bare: bool = False,
        about: object = None,
    ) -> None:
        """A `bare` strategy only shows a ceiling, so its `x` is not looked at."""
        self._manifest, self._settings, self._bare = manifest, settings, bare
        self._labels = np.load(folder / "labels.npy")
        self._folder, self._epoch = folder, 0
        self._slack = LOSSY_SLACK if isinstance(about, About) and about.lossy else 1
        self._own_crops = isinstance(about, About) and about.own_crops
        self._regroups = isinstance(about, About) and about.regroups
        self._grids: dict[str, np.ndarray] = {}
        self.items = len(self._labels)
        self._last_sums = np.full(self.items if self._own_crops else 0, np.nan, np.float32)
        by_epoch = (manifest.draw_period, self.items, -1)
        # The file is in column order, of which `take` would copy the whole for each chunk of rows.
        probes = np.ascontiguousarray(np.load(folder / "probes.npy"))
        self._probes_by_epoch = probes.reshape(by_epoch)
        self._references = np.load(folder / "reference.npy", mmap_mode="r").reshape(by_epoch)
        self._size = math.prod(manifest.shape)
        positions = probe_positions(manifest.shape)
        self._positions = torch.from_numpy(positions).to(settings.device)
        self._scale = np.array(manifest.tolerance.scale, np.float32)
        self._offset = np.array(manifest.tolerance.offset, np.float32)
        self._probe_channels = positions * len(self._scale) // self._size
        self._dtype: torch.dtype = getattr(torch, manifest.dtype)
        self._got_probes = torch.ones(
            (self.items, len(positions)), dtype=self._dtype, device=settings.device
        )
        self._got_labels = np.ones(self.items, np.int64)
        self._order = np.ones(self.items, np.int64)
        self._last_order = np.ones(self.items, np.int64)
        self._errors = np.ones(self.items, np.float32)
        self.compares_on_device = settings.device != "cpu"
        self.seen = self._batches = self._delivered_values = 0
        self.padding_share: float | None = None
        self.mean_error: float | None = None
        self.shuffle: float | None = None
        self.account: dict[str, float] = {}
        """This holds the figures of the checked epoch's account, by the names of their metrics."""

    @property
    def _reference(self) -> np.ndarray:
        return self._references[self._epoch % len(self._references)]

    @property
    def _probes(self) -> np.ndarray:
        return self._probes_by_epoch[self._epoch % len(self._references)]

    def _name(self, index: Any) -> str:
        return self._manifest.name_of(int(index), self.items)

    def take(self, batch: Batch, *, thorough: bool) -> None:
        x, label, index = batch
        stop = self.seen + len(index)
        self._check_form(label, index, stop)
        self._order[self.seen : stop] = index.numpy()
        self._got_labels[self.seen : stop] = label.numpy()
        if not self._bare:
            self._check_values_form(x, index)
            flat = x.detach().reshape(len(x), -1)
            self._delivered_values += flat.numel()
            self._read_probes(flat, self._got_probes[self.seen : stop])
            if thorough:
                self._examine(flat, index)
        self.seen = stop
        self._batches += 1

    def _read_probes(self, flat: torch.Tensor, out: torch.Tensor) -> None:
        if flat.shape[1] == self._size:
            torch.index_select(flat, 1, self._positions, out=out)
        else:
            within = self._positions[self._positions < flat.shape[1]]
            out.zero_()[:, : len(within)] = flat.index_select(1, within)

    def _examine(self, flat: torch.Tensor, index: torch.Tensor) -> None:
        if flat.shape[1] < self._size:
            flat = torch.nn.functional.pad(flat, (0, self._size - flat.shape[1]))
        if self._own_crops:
            self._check_range(index.numpy())
            for row in range(min(len(flat), own_crops.SEARCHED - self.seen)):
                picture = flat[row].cpu().numpy().reshape(self._manifest.shape)
                path = str(self._folder / self._manifest.paths[int(index[row])])
                self._grids[path] = own_crops.coarse(picture) * self._scale + self._offset
        elif self.compares_on_device:
            self._compare_on_device(flat, self.seen)
        else:
            self._compare_all(flat.numpy(), self.seen)

    def _check_form(self, label: Any, index: Any, stop: int) -> None:
        for name, tensor in (("label", label), ("index", index)):
            if not (isinstance(tensor, torch.Tensor) and tensor.dtype == torch.int64):
                raise Wrong(f"{name} is not an int64 tensor")
            if tensor.shape != (len(index),) or not tensor.is_cpu:
                raise Wrong(f"{name} is not one value per sample, on the host")
        if not 0 < len(index) <= self._settings.batch_size:
            raise Wrong(f"a batch of {len(index)} where {self._settings.batch_size} was asked for")
        self._check_count(stop)

    def _check_count(self, samples: int) -> None:
        if samples > self.items:
            raise Wrong(f"an epoch has more than its {self.items:,} samples: some are duplicated")

    def _check_values_form(self, x: Any, index: Any) -> None:
        if not isinstance(x, torch.Tensor) or x.dtype != self._dtype:
            kind = getattr(x, "dtype", type(x).__name__)
            raise Wrong(f"x is {kind}, not a {self._manifest.dtype} tensor")
        wanted = (len(index), *self._manifest.shape)
        if self._manifest.unpadded_values and x.ndim == 2:
            wanted = (len(index), min(x.shape[1], self._size))
        if x.shape != wanted:
            raise Wrong(f"x has shape {tuple(x.shape)}, not {wanted}, at {self._name(index[0])}")
        if x.device.type != self._settings.device:
            raise Wrong(f"x arrived on {x.device.type}, not on {self._settings.device}")

    def _difference(self, got: np.ndarray, want: np.ndarray) -> np.ndarray:
        """Return each value's distance from the reference, or 0 where that is mere rounding."""
        difference = rules.distance(got, want).astype(np.float32, copy=False)
        if relative := self._manifest.tolerance.relative:
            difference[(difference <= relative * np.abs(want)) & np.isfinite(want)] = 0
        return difference

    def _compare_all(self, flat: np.ndarray, position: int) -> None:
        """Compare every value with the reference, and note each sample's mean error.

        It works in small chunks, so that the check itself leaves no mark on the memory figures.
        """
        order = self._order[position : position + len(flat)]
        self._check_range(order)
        width = self._size // len(self._scale)
        rows = max(1, CHUNK_VALUES // self._size)
        for row in range(0, len(flat), rows):
            got, index = flat[row : row + rows], order[row : row + rows]
            total = np.zeros(len(got))
            for channel, (scale, offset) in enumerate(zip(self._scale, self._offset, strict=True)):
                end = (channel + 1) * width
                for start in range(channel * width, end, CHUNK_VALUES):
                    part = slice(start, min(start + CHUNK_VALUES, end))
                    want = self._reference[index, part]
                    total += self._difference(got[:, part] * scale + offset, want).sum(axis=1)
            self._errors[position + row : position + row + len(got)] = total / self._size

    def _compare_on_device(self, flat: torch.Tensor, position: int) -> None:
        part = slice(position, position + len(flat))
        self._check_range(self._order[part])
        self._errors[part] = device_check.mean_errors(
            flat, self._reference, self._order[part], self._manifest.tolerance
        )

    def error_of(self, x: torch.Tensor, index: int) -> float:
        """Return the mean distance from the reference of a batch that holds one sample."""
        self._check_values_form(x, [index])
        self._order[0] = index
        self._compare_all(x.reshape(1, -1).numpy(), 0)
        return float(self._errors[0])

    def _check_range(self, order: np.ndarray) -> None:
        if len(order) and not 0 <= order.min() <= order.max() < self.items:
            raise Wrong(f"an index lies outside 0 to {self.items - 1}")

    def _join_ranks(self) -> None:
        """Put what all the ranks saw in place of what this one saw."""
        probes = self._got_probes.cpu().numpy()
        arrays: list[np.ndarray] = [self._order, self._got_labels, self._errors, probes]
        shares = ranks.from_all([self._batches, *(array[: self.seen] for array in arrays)])
        batches, *parts = zip(*shares, strict=True)
        self._batches, self.seen = sum(batches), sum(map(len, parts[0]))
        self._check_count(self.seen)
        for array, part in zip(arrays, parts, strict=True):
            np.concatenate(part, out=array[: self.seen])
        self._got_probes.copy_(torch.from_numpy(probes))

    def end_epoch(self, *, thorough: bool) -> None:
        if ranks.count() > 1:
            self._join_ranks()
        self._check_each_once(self._order[: self.seen])
        mislabelled = self._order[self._got_labels != self._labels[self._order]]
        if len(mislabelled):
            raise Wrong(f"{len(mislabelled):,} mislabelled, such as {self._name(mislabelled[0])}")
        self._check_batching()
        self._check_order(thorough=thorough)
        if self._own_crops:
            self._judge_own_crops(thorough)
        elif not self._bare:
            if thorough:
                self._judge(self._errors, self._slack)
                self.mean_error = float(self._errors.mean())
            self._judge_probes()
        if self._manifest.unpadded_values and not self._bare:
            self.padding_share = 1 - self._manifest.unpadded_values / self._delivered_values
        if thorough and self.items > 1:
            arrival = np.argsort(self._order)
            self.shuffle = float(np.abs(np.diff(arrival)).mean() / ((self.items + 1) / 3))
            self._note_account()
        self._order, self._last_order = self._last_order, self._order
        self.seen = self._batches = self._delivered_values = 0
        self._epoch += 1

    def _note_account(self) -> None:
        """Note the epoch's mixing. It would not have passed with a sample missing or repeated."""
        starts = np.arange(0, self.items, self._settings.batch_size)
        sizes = np.diff(starts, append=self.items)
        self.account = {"missing_samples": 0, "repeated_samples": 0}
        if (mixed := mixing.of_batches(sizes, self._order, self._got_labels)) is not None:
            self.account["mixing"] = mixed

    def _judge_own_crops(self, thorough: bool) -> None:
        """Check the epoch of a loader that draws its own crops, which must be new in each epoch.

        A sample's probes add up to the same sum only if it is the same picture.
        """
        sums = self._got_probes.cpu().numpy().sum(axis=1)
        if np.mean(sums == self._last_sums[self._order]) > 0.5:
            raise Wrong("most samples are as in the epoch before: the crops are not drawn anew")
        self._last_sums[self._order] = sums
        if thorough:
            own_crops.judge(self._grids)
            self._grids.clear()

    def _check_each_once(self, order: np.ndarray) -> None:
        self._check_range(order)
        arrived = np.zeros(self.items, bool)
        arrived[order] = True
        if not arrived.all():
            counts = np.bincount(order, minlength=self.items)
            missing, repeated = np.flatnonzero(counts == 0), np.flatnonzero(counts > 1)
            raise Wrong(rules.coverage_fault(missing, repeated, self._name, REFERENCE))

    def _check_batching(self) -> None:
        # Each rank, and each worker of an iterable dataset, may end on a short batch.
        short = ranks.count() * (1 + self._settings.workers) - 1
        most = math.ceil(self.items / self._settings.batch_size) + short
        if self._batches > most and not self._manifest.ragged:
            raise Wrong(f"batches are smaller than the {self._settings.batch_size} asked for")

    def _check_order(self, *, thorough: bool) -> None:
        if self.items < LEAST_TO_JUDGE_ORDER:
            return
        if rules.is_same_order(self._order, self._last_order):
            raise Wrong(rules.fixed_order_fault(REFERENCE))
        if thorough and not self._regroups:
            shuffled = self._last_order  # which is needed no more, and costs no new memory
            shuffled[:] = self._labels
            np.random.default_rng(0).shuffle(shuffled)
            batches = self._in_batches(shuffled), self._in_batches(self._got_labels)
            if fault := rules.mixing_fault(*batches, "label", "a full shuffle"):
                raise Wrong(fault)

    def _in_batches(self, labels: np.ndarray) -> rules.Batches:
        size = self._settings.batch_size
        return (labels[start : start + size].tolist() for start in range(0, len(labels), size))

    def _judge_probes(self) -> None:
        got = self._got_probes.cpu().numpy()
        scale, offset = self._scale[self._probe_channels], self._offset[self._probe_channels]
        ones = np.full(len(scale), 1 / len(scale), np.float32)
        rows = max(1, CHUNK_VALUES // len(scale))
        for row in range(0, self.items, rows):
            part = slice(row, row + rows)
            want = self._probes.take(self._order[part], axis=0)
            mine = got[part] * scale + offset if len(self._scale) > 1 else got[part]
            if np.array_equal(mine, want):
                self._errors[part] = 0
            else:
                self._errors[part] = np.einsum("ij,j->i", self._difference(mine, want), ones)
        self._judge(self._errors, PROBE_SLACK * self._slack)

    def _judge(self, errors: np.ndarray, slack: float) -> None:
        tolerance = self._manifest.tolerance
        worst = self._name(self._order[errors.argmax()])
        if errors.max() > tolerance.per_sample * slack:
            raise Wrong(
                f"{worst}: values differ from the reference by {errors.max():.3g} on average "
                f"(allowed for one sample: {tolerance.per_sample * slack:g})"
            )
        if errors.mean() > tolerance.overall * slack:
            raise Wrong(
                f"values differ from the reference by {errors.mean():.3g} on average "
                f"(allowed: {tolerance.overall * slack:g}), most of all in {worst}"
            )
