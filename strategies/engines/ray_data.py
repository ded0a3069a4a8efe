"""Ray Data on a private local cluster, mapping batches of shuffled indices in worker processes.

It pays when the work must spread over many machines. On one, its services and plans are the cost.
"""

import os
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._work import Work

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps it on loopback

import ray

BATCHES_PER_TASK = 4


def start(settings: Settings) -> None:
    # Without this file in HOME, Ray asks three cloud metadata services where it runs.
    home = tempfile.mkdtemp()
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    with mock.patch.dict(os.environ, HOME=home, PYTHONUSERBASE=site.getuserbase()):
        ray.init("local", num_cpus=max(1, settings.workers), num_gpus=0, include_dashboard=False)
    ray.data.DataContext.get_current().enable_progress_bars = False


def loader(data: Data, settings: Settings) -> Loader:
    start(settings)
    work, size = Work(data), settings.batch_size

    def read(rows: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        batch = work.narrow(rows["data"].tolist())
        return {name: part.numpy() for name, part in zip(("x", "y", "i"), batch, strict=True)}

    def batches(order: torch.Tensor) -> Iterator[Batch]:
        blocks = ray.data.from_numpy(
            [part.numpy() for part in order.split(BATCHES_PER_TASK * size)]
        )
        mapped = blocks.map_batches(read, batch_size=size)
        for batch in mapped.iter_torch_batches(batch_size=size, prefetch_batches=settings.prefetch):
            yield batch["x"], batch["y"], batch["i"]

    # The workers import torch on their first task, which is preparation.
    warm_up = torch.arange(max(1, settings.workers) * BATCHES_PER_TASK * size) % len(work)
    for _ in batches(warm_up):
        pass
    return work.widened(Epochs(lambda: batches(torch.randperm(len(work)))))
