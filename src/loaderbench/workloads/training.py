"""The samples are small decoded images, on which the strategies train a real model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from loaderbench.workloads import transfer
from loaderbench.workloads.base import (
    Manifest,
    Variant,
    Workload,
    by_size,
    save_reference,
)

SHAPE = (3, 64, 64)
ITEM_BYTES = 3 * 64 * 64
VARIANTS = {
    "predictions": "Predictions that are collected",
    "losses": "Losses that are summed",
    "profiler": "A profiler",
    "cycle": "A second loader that repeats",
    "dataset": "A Dataset that remembers its samples",
}
"""The variants share their data.

Each has its own table, as each pair of loops does its own work.
"""


def generate(folder: Path, _: str, labels: np.ndarray, random: np.random.Generator) -> Manifest:
    pictures = (random.integers(256, size=SHAPE, dtype=np.uint8) for _ in labels)
    save_reference(folder, pictures, len(labels), np.uint8)
    return Manifest(["reference.npy"], SHAPE, len(labels) * ITEM_BYTES)


SCRIPT = replace(
    transfer.SCRIPT,
    imports=f"{transfer.SCRIPT.imports}\nfrom torch import nn",
    code=f"""\
{transfer.SCRIPT.code}
model = nn.Sequential(nn.Flatten(), nn.Linear(rows[0].numel(), int(labels.max()) + 1))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)  # both stand in for your own

def step(x: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
    loss = nn.functional.cross_entropy(model(x), label)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss
""",
    loop="for _, label in loader:\n    samples += len(label)",
)
WORKLOAD = Workload(
    name="training",
    version=1,
    variants={
        name: Variant(title, by_size(2048, 2048, 16_384), by_size(32, 32, 32), ITEM_BYTES)
        for name, title in VARIANTS.items()
    },
    generate=generate,
    script=SCRIPT,
    in_ram=True,
    order=90,
)
