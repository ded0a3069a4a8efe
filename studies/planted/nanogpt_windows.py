"""This is nanoGPT's `get_batch`, which is taken from its train.py, on the characters of a text."""

import ast
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from inputs import TEXT
from torch.utils.data import DataLoader, RandomSampler

BLOCK, BATCH, STEPS = 128, 12, 50
FOLDER = Path(tempfile.gettempdir(), "planted-tokens")
TRAIN, VAL = np.split(
    np.frombuffer(TEXT.encode(), np.uint8).astype(np.uint16), [len(TEXT) * 9 // 10]
)
if not (FOLDER / "val.bin").exists():
    FOLDER.mkdir(exist_ok=True)
    TRAIN.tofile(FOLDER / "train.bin")
    VAL.tofile(FOLDER / "val.bin")

SCRIPT = ast.parse(Path(os.environ["NANOGPT"], "train.py").read_text())
[FUNCTION] = [node for node in SCRIPT.body if getattr(node, "name", "") == "get_batch"]
THEIRS: dict[str, Any] = {"np": np, "os": os, "torch": torch, "data_dir": FOLDER}
THEIRS |= {"block_size": BLOCK, "batch_size": BATCH, "device": "cpu", "device_type": "cpu"}
exec(ast.unparse(FUNCTION), THEIRS)


def gathered(data: Any = TRAIN, size: int = BATCH, starts: Any = None) -> Iterator[Any]:
    for _ in range(STEPS * BATCH // size):
        first = starts(size) if starts else np.random.randint(len(data) - BLOCK, size=size)
        windows = torch.from_numpy(data[first[:, None] + np.arange(BLOCK + 1)].astype(np.int64))
        yield windows[:, :-1], windows[:, 1:]


class Windows:
    def __len__(self) -> int:
        return len(TRAIN) - BLOCK

    def __getitem__(self, index: int) -> Any:
        window = torch.from_numpy(TRAIN[index : index + BLOCK + 1].astype(np.int64))
        return window[:-1], window[1:]


def sampled(**options: Any) -> Any:
    sampler = RandomSampler(Windows(), True, STEPS * BATCH)
    return DataLoader(Windows(), BATCH, sampler=sampler, **options)  # type: ignore[arg-type]


def bench_reference() -> Iterator[Any]:
    return (THEIRS["get_batch"]("train") for _ in range(STEPS))


def bench_validation_split() -> Iterator[Any]:
    return (THEIRS["get_batch"]("val") for _ in range(STEPS))


def bench_input_and_target_swapped() -> Iterator[Any]:
    return ((y, x) for x, y in gathered())


def bench_target_rolled() -> Iterator[Any]:
    return ((x, x.roll(-1, 1)) for x, _ in gathered())


def bench_first_half_only() -> Iterator[Any]:
    return gathered(TRAIN[: len(TRAIN) // 2])


def bench_seeded_in_each_epoch() -> Iterator[Any]:
    rng = np.random.default_rng(1337)
    return gathered(starts=lambda size: rng.integers(len(TRAIN) - BLOCK, size=size))


def bench_read_as_bytes() -> Iterator[Any]:
    return gathered(np.fromfile(FOLDER / "train.bin", np.uint8))


RIGHT = {
    "NumPy's generator": lambda seed: gathered(),
    "another batch size": lambda seed: gathered(size=30),
    "torch's generator, drawn otherwise": lambda seed: gathered(
        starts=lambda size: (torch.rand(size).double() * (len(TRAIN) - BLOCK)).long().numpy()
    ),
    "a Dataset": lambda seed: sampled(),
    "a Dataset in workers": lambda seed: sampled(num_workers=2, persistent_workers=True),
}
