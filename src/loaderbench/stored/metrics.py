"""This module defines every figure of a row but its speed, in the order that tables show.

The fields of `--json`, the columns, the site's glossary and asv's `track_*` methods all come from
this table. A new figure that a trial reports is stored under its name with no further change.
"""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from loaderbench.common.units import MIB
from loaderbench.contract import Settings
from loaderbench.stored.schema import Trial

Derivation = Callable[[Trial, Settings], float | None]


@dataclass(frozen=True)
class Metric:
    name: str
    unit: Literal["bytes", "seconds", "ratio"]
    meaning: str
    heading: str = ""
    """A metric without a heading has no column."""
    show: Callable[[float], str] = "{:.2f}".format
    better: Literal["lower", "higher"] | None = "lower"
    derive: Derivation | None = None
    """This function computes the value. Without it, the trial's own figure of this name is used."""
    weighted: bool = False
    """If this is true, repeats are averaged by their timed seconds, in place of the median."""
    brief: bool = False
    """If this is true, a narrow terminal shows the metric too."""
    telling: Callable[[float, Settings], bool] = lambda *_: True
    """A table has the column only if some row's value passes this test."""
    also_if_wrong: bool = False
    """If this is true, a case that is wrong has the metric too, as it may say why."""
    track: str = ""
    """asv follows the metric over commits as `track_` and this name."""

    def __post_init__(self) -> None:
        if self.track and self.better != "lower":
            raise ValueError(f"{self.name}: asv takes every rise for a regression")

    def of_trial(self, trial: Trial, settings: Settings) -> float | None:
        return self.derive(trial, settings) if self.derive else trial.figure(self.name)

    def of_repeats(self, trials: Sequence[Trial], settings: Settings) -> float | None:
        values = [v for trial in trials if (v := self.of_trial(trial, settings)) is not None]
        if len(values) < len(trials):
            return None
        if self.weighted:
            total = sum(value * trial.seconds for value, trial in zip(values, trials, strict=True))
            return total / sum(trial.seconds for trial in trials)
        median = statistics.median(values)
        return round(median) if self.name.endswith(("_bytes", "_samples")) else median


def _mib(count: float) -> str:
    return f"{round(count / MIB):,}"


def _per_second(figure: str) -> Derivation:
    return lambda trial, _: None if (s := trial.figure(figure)) is None else s / trial.seconds


def _growth_per_step(trial: Trial, settings: Settings) -> float | None:
    """Return the growth of RAM for each batch.

    Growth is read one untimed epoch before the timed ones, and one after.
    """
    if not settings.items or settings.cache == "cold":
        return None
    return (trial.growth_bytes or 0) * settings.batch_size / (trial.samples + 2 * settings.items)


def _per_sample(figure: str) -> Derivation:
    """Return a function that divides a trial's figure by the samples of one node.

    A trial counts the samples of all nodes, and the figure is that of one.
    """
    return lambda trial, settings: (
        None if (total := trial.figure(figure)) is None else total * settings.nodes / trial.samples
    )


def _waiting_share(trial: Trial, _: Settings) -> float | None:
    """Return the share of the time in which the training step had no data.

    Older records do not say how long the starts and ends of epochs took, so all their timed seconds
    count.
    """
    if trial.step_s is None:
        return None
    return max(0, 1 - trial.step_s / (trial.figure("stepping_s") or trial.seconds))


_TABLE = [
    Metric(
        "peak_bytes",
        "bytes",
        "The most RAM that the whole process tree held, with shared pages counted once.",
        "Peak MiB",
        _mib,
        brief=True,
        track="peak_memory",
    ),
    Metric(
        "growth_bytes",
        "bytes",
        "The rise in RAM from the first batch to the end of the last epoch.",
        "Growth MiB",
        _mib,
        brief=True,
        track="memory_growth",
    ),
    Metric(
        "growth_bytes_per_step",
        "bytes",
        "That rise, divided by the number of batches.",
        "Growth KiB/step",
        lambda count: f"{round(count / 1024):,}",
        derive=_growth_per_step,
    ),
    Metric(
        "shared_bytes",
        "bytes",
        "The most shared memory, such as batches on their way from workers. It is in the peak.",
        "Shared MiB",
        _mib,
    ),
    Metric(
        "file_backed_bytes",
        "bytes",
        "Mapped files and libraries. The kernel can drop them, so they are not in the peak.",
        "File-backed MiB",
        _mib,
        better=None,
    ),
    Metric("pinned_bytes", "bytes", "Page-locked RAM.", "Pinned MiB", _mib, brief=True),
    Metric("device_bytes", "bytes", "The most GPU memory.", "Device MiB", _mib, brief=True),
    Metric(
        "first_batch_s",
        "seconds",
        "The wait for the first batch, which includes starting the workers.",
        "First batch s",
        brief=True,
        track="first_batch",
    ),
    Metric(
        "first_epoch_s",
        "seconds",
        "The time of the first epoch, from asking for its first batch.",
        "First epoch s",
    ),
    Metric(
        "prepare_s",
        "seconds",
        "The time to build the loader, with any one-off conversion of the files.",
        "Prepare s",
        track="prepare",
    ),
    Metric(
        "busy_cores",
        "ratio",
        "The CPU time of the whole tree over the wall time.",
        "Busy cores",
        "{:.1f}".format,
        better=None,
        derive=_per_second("cpu_s"),
        weighted=True,
    ),
    Metric(
        "cpu_s_per_sample",
        "seconds",
        "The CPU time of the whole tree for one sample, which says how many cores a speed needs.",
        "CPU µs/sample",
        lambda seconds: f"{seconds * 1e6:,.0f}" if seconds >= 1e-5 else f"{seconds * 1e6:.1f}",
        derive=_per_sample("cpu_s"),
        track="cpu_per_sample",
    ),
    Metric(
        "faults_per_sample",
        "ratio",
        "The page faults of the whole tree for one sample. Fresh memory costs one for each 4 KiB.",
        "Faults/sample",
        lambda count: f"{count:,.0f}" if count >= 10 else f"{count:.1f}",
        derive=_per_sample("faults"),
    ),
    Metric(
        "fetch_cpu_s",
        "seconds",
        "The CPU time that the training loop's own thread spends in the loader for one batch.",
        "Main thread µs/batch",
        lambda seconds: f"{seconds * 1e6:,.0f}",
    ),
    Metric(
        "meter_cores",
        "ratio",
        "The CPU time of the memory meter over the wall time.",
        derive=_per_second("meter_cpu_s"),
        weighted=True,
    ),
    Metric(
        "waiting_share",
        "ratio",
        "The share of an epoch, after its first batch, in which the training step had no data.",
        "Waiting",
        "{:.0%}".format,
        derive=_waiting_share,
        weighted=True,
        brief=True,
    ),
    Metric(
        "wait_p99_s",
        "seconds",
        "The 99th percentile of the model's wait for its next batch.",
        "Wait p99 ms",
        lambda seconds: f"{seconds * 1000:,.1f}",
    ),
    Metric(
        "step_slowdown",
        "ratio",
        "The time of the model's step beside the loader, over its time alone.",
        "Step slowdown",
        "{:.2f}×".format,
        brief=True,
    ),
    Metric(
        "disk_bytes",
        "bytes",
        "The size of the converted copy of the files.",
        "Disk MiB",
        _mib,
        telling=lambda count, _: count > 0,
    ),
    Metric(
        "break_even_epochs",
        "ratio",
        "The epochs after which a longer preparation has paid off against the baseline.",
        "Break-even epochs",
        "{:,.1f}".format,
        telling=lambda epochs, _: epochs >= 0.05,
    ),
    Metric(
        "decompressed_ratio",
        "ratio",
        "The bytes that are decompressed for each byte of a patch, by the chunks that it touches.",
        "Decompressed /byte",
        "{:,.1f}".format,
        brief=True,
    ),
    Metric(
        "requests",
        "ratio",
        "The requests to the S3 server in one epoch.",
        "Requests",
        "{:,.0f}".format,
        brief=True,
    ),
    Metric(
        "downloaded_bytes", "bytes", "What that server sends in one epoch.", "Downloaded MiB", _mib
    ),
    Metric(
        "shuffle",
        "ratio",
        "How well the order is mixed: 1 for a uniform shuffle, and 0 for none.",
        "Shuffle",
        better="higher",
        brief=True,
        telling=lambda quality, settings: quality < 0.7 and settings.items >= 128,
    ),
    Metric(
        "missing_samples",
        "ratio",
        "The samples that reach no rank in an epoch, with those that drop_last leaves out.",
        "Missing",
        "{:,.0f}".format,
        brief=True,
        telling=lambda count, _: count > 0,
        also_if_wrong=True,
    ),
    Metric(
        "repeated_samples",
        "ratio",
        "The times that a sample comes again in an epoch, over all ranks. Padding counts.",
        "Repeated",
        "{:,.0f}".format,
        brief=True,
        telling=lambda count, _: count > 0,
        also_if_wrong=True,
    ),
    Metric(
        "mixing",
        "ratio",
        "What a batch is worth in independent samples, over its size. A full shuffle gives 1.",
        "Mixing",
        better="higher",
        brief=True,
        telling=lambda share, _: share < 1,
        also_if_wrong=True,
    ),
    Metric(
        "resume_lost_samples",
        "ratio",
        "The samples that are lost when an epoch is cut, and resumed in fresh processes.",
        "Lost on resume",
        "{:,.0f}".format,
        telling=lambda count, _: count > 0,
    ),
    Metric(
        "resume_repeated_samples",
        "ratio",
        "The samples that come again when an epoch is cut, and resumed in fresh processes.",
        "Repeated on resume",
        "{:,.0f}".format,
        telling=lambda count, _: count > 0,
    ),
    Metric(
        "padding_share",
        "ratio",
        "The share of the delivered tokens that is padding, which the model computes in vain.",
        "Padding",
        "{:.0%}".format,
        brief=True,
    ),
    Metric("mean_error", "ratio", "The mean distance of the values from the reference."),
]
METRICS = {metric.name: metric for metric in _TABLE}
