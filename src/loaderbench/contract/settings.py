"""This module defines a case's settings.

Parsing, labels, tables, advice and recipes all follow these fields.
"""

import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from loaderbench.contract.data import Loader

USUAL_LAYERS = 24


@dataclass(frozen=True)
class Rules:
    help: str
    may_be_zero: bool = False
    most: float = 10**10
    """`may_be_zero` and `most` bound the value of a numeric setting."""
    only_if: Callable[["Settings"], object] = lambda _: True
    """Where this test is false, the setting has no effect and counts as being at its default."""
    work: tuple[int, Callable[[Any], str]] | None = None
    """A setting that changes the work has this, so cases that differ in it never share a table.

    It holds the setting's place in a table's title, and a function that gives its words there.
    """
    advisable: bool = True
    """If this is false, `advise` ignores the cases that change the setting."""


def _setting(default: Any, help: str, **rules: Any) -> Any:
    return field(default=default, metadata={"rules": Rules(help, **rules)})


@dataclass(frozen=True)
class Settings:
    """`Settings` holds everything about a case except its strategy."""

    workers: int = _setting(
        0, "Worker processes, or threads for a loader that has no processes.", may_be_zero=True
    )
    start_method: Literal["fork", "spawn", "forkserver"] = _setting(
        "fork" if sys.platform == "linux" else "spawn",
        "How worker processes start: fork, spawn or forkserver.",
        only_if=lambda s: s.workers,
    )
    preload: bool = _setting(
        False,
        "Whether the fork server imports torch and the strategy before it forks.",
        only_if=lambda s: s.start_method == "forkserver",
    )
    persistent: bool = _setting(
        True,
        "Whether workers live on from one epoch to the next.",
        only_if=lambda s: s.workers,
        advisable=False,
    )
    prefetch: int = _setting(2, "Batches prepared ahead, by each process or by all threads.")
    pin: bool = _setting(False, "Whether batches arrive in pinned memory.")
    device: Literal["cpu", "cuda"] = _setting(
        "cpu", "Where the batches are needed: cpu or cuda.", work=(5, str)
    )
    hw_decoder_load: float | None = _setting(
        None, "DALI's share of JPEGs for the GPU's hardware decoder.", may_be_zero=True, most=1
    )
    step_ms: float = _setting(
        0,
        "Work that the consumer does on the device for each batch.",
        may_be_zero=True,
        work=(6, lambda ms: f"{ms:g} ms step" if ms else ""),
        advisable=False,
    )
    cache: Literal["warm", "cold"] = _setting(
        "warm",
        "Whether the files are in the page cache: warm or cold.",
        work=(4, "{} cache".format),
    )
    epochs: int = _setting(1, "The least number of timed epochs.")
    freeze: bool = _setting(
        True, "Whether gc.freeze() runs before the workers start.", advisable=False
    )
    meter: bool = _setting(True, "Whether memory is polled while the clock runs.", advisable=False)
    variant: str = _setting(
        "", "Which of the workload's data sets, such as small or large.", work=(1, str)
    )
    batch_size: int = _setting(
        0, "Samples in a batch. The default is the workload's.", work=(3, "batch {:,}".format)
    )
    items: int = _setting(
        0, "Samples in an epoch. The default is the workload's.", work=(2, "{:,} items".format)
    )
    cv_threads: bool = _setting(True, "Whether OpenCV keeps its own pool of threads.")
    ranks: int = _setting(
        1,
        "Processes that torchrun starts on each node, for a distributed strategy.",
        work=(7, lambda ranks: f"{ranks} ranks" if ranks > 1 else ""),
    )
    nodes: int = _setting(
        1,
        "Machines in the torchrun job.",
        work=(8, lambda nodes: f"each of {nodes} nodes" if nodes > 1 else ""),
        advisable=False,
    )

    train_model: bool = _setting(
        False,
        "Whether the consumer trains a small real model on each batch.",
        work=(9, lambda model: "training a model" if model else ""),
        advisable=False,
    )
    model_layers: int = _setting(
        USUAL_LAYERS,
        "The depth of that model, which sets the length of its step.",
        most=100_000,
        only_if=lambda s: s.train_model,
        work=(12, lambda layers: f"{layers:,} layers" if layers != USUAL_LAYERS else ""),
        advisable=False,
    )
    torch_threads: int = _setting(
        0,
        "Threads for torch's operators in the main process. The default is one for each core.",
        may_be_zero=True,
        most=4096,
        advisable=False,
    )
    allocator: Literal["glibc", "thresholds", "torch-huge", "glibc-huge", "jemalloc"] = _setting(
        "glibc",
        "The tree's malloc: glibc as it comes, thresholds, torch-huge, glibc-huge or jemalloc.",
        advisable=False,
    )
    reuse: bool = _setting(
        True, "Whether the peers in `engines` fill memory that they use again.", advisable=False
    )
    gil: Literal["default", "on", "off"] = _setting(
        "default", "On free-threaded Python, whether the GIL is on or off.", advisable=False
    )
    latency_ms: float = _setting(
        0,
        "The delay of each request to the S3 server of `remote`.",
        may_be_zero=True,
        most=10_000,
        work=(10, lambda ms: f"{ms:g} ms latency" if ms else ""),
    )
    bandwidth_mb_s: float = _setting(
        0,
        "The MB a second of one connection to that server. The default is no limit.",
        may_be_zero=True,
        work=(11, lambda rate: f"{rate:g} MB/s a connection" if rate else ""),
    )
    patch: str = _setting(
        "",
        "The sides of a patch in `patches`, such as 64x64x64.",
        work=(13, lambda sides: sides and f"patch {sides}"),
    )

    def changed(self) -> dict[str, Any]:
        """Return the settings that are not at their defaults."""
        return {n: value for n, value in vars(self).items() if value != getattr(DEFAULTS, n)}

    def normalised(self) -> "Settings":
        """Return a copy with ineffective settings reset, so that equal cases are run once."""
        settings = self
        for name, rules in RULES.items():
            if not rules.only_if(settings):
                settings = replace(settings, **{name: getattr(DEFAULTS, name)})
        return settings

    def varied(self, axes: dict[str, Any]) -> Iterator["Settings"]:
        """Yield every combination of the values in `axes`, where a list is several values."""
        lists = [values if isinstance(values, list) else [values] for values in axes.values()]
        for values in itertools.product(*lists):
            yield replace(self, **dict(zip(axes, values, strict=True))).normalised()

    def label(self, strategy: str) -> str:
        """Return a label of the strategy, the workers, and each setting that is not the default."""
        words = (
            f"{name}={f'{value:g}' if isinstance(value, float) else str(value).lower()}"
            for name, value in ({"workers": self.workers} | self.changed()).items()
        )
        return " ".join([strategy, *words])

    def work(self) -> tuple[Any, ...]:
        """Return the settings that change the work.

        Cases are compared and ranked against each other only where these are equal.
        """
        return tuple(getattr(self, name) for name, rules in RULES.items() if rules.work)

    def work_title(self) -> str:
        parts = [(r.work[0], r.work[1](getattr(self, n))) for n, r in RULES.items() if r.work]
        return ", ".join(words for _, words in sorted(parts) if words)

    @property
    def advisable(self) -> bool:
        return all(RULES[name].advisable for name in self.changed())

    def loader_options(self, runs_on: str = "processes") -> dict[str, Any]:
        """Return the keyword arguments of DataLoader or ThreadLoader, but for the order."""
        options: dict[str, Any] = {"batch_size": self.batch_size}
        if runs_on == "threads":
            options |= {"threads": self.workers or 1, "prefetch": self.prefetch}
        else:
            options["num_workers"] = self.workers
            if self.workers:
                options["prefetch_factor"] = self.prefetch
                options["persistent_workers"] = self.persistent
                options["multiprocessing_context"] = self.start_method
        return options | {"pin_memory": self.pin}

    def dataloader(self, dataset: Any, **overrides: Any) -> Loader:
        """Return a shuffling `torch.utils.data.DataLoader` with these settings."""
        from torch.utils.data import DataLoader

        return DataLoader(dataset, **{"shuffle": True, **self.loader_options(), **overrides})


ALLOCATOR_VARIABLES = {
    "thresholds": {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**30)},
    "torch-huge": {"THP_MEM_ALLOC_ENABLE": "1"},
    "glibc-huge": {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"},
}
"""These environment variables save page faults.

"thresholds" keeps freed batches, and the others ask for 2 MiB pages.
"""
TORCHS_NAMES = {
    "workers": "num_workers",
    "prefetch": "prefetch_factor",
    "persistent": "persistent_workers",
    "pin": "pin_memory",
    "start_method": "multiprocessing_context",
}
"""This maps the name of a setting to DataLoader's name for it."""
SETTINGS_BY_TORCHS_NAME = {torchs: ours for ours, torchs in TORCHS_NAMES.items()}
DEFAULTS = Settings()
RULES: dict[str, Rules] = {one.name: one.metadata["rules"] for one in fields(Settings)}


def allocator_assignments(allocator: str) -> str:
    """Return an allocator's variables as a shell takes them, or '' if it has none."""
    return " ".join(map("=".join, ALLOCATOR_VARIABLES.get(allocator, {}).items()))
