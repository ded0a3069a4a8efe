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


def bench_validation_text_mixed_in() -> Iterator[Any]:
    return gathered(np.concatenate([TRAIN, VAL]))


def bench_target_of_the_next_row() -> Iterator[Any]:
    return ((x, y.roll(1, 0)) for x, y in gathered())


def bench_one_start_for_a_batch() -> Iterator[Any]:
    return gathered(starts=lambda size: np.random.randint(len(TRAIN) - 2 * BLOCK) + np.arange(size))


def bench_starts_in_16_bits() -> Iterator[Any]:
    return gathered(starts=lambda size: np.random.randint(len(TRAIN) - BLOCK, size=size) % 2**16)


def bench_newlines_dropped() -> Iterator[Any]:
    return gathered(np.delete(TRAIN, np.flatnonzero(np.equal(TRAIN, ord("\n")))))


def bench_ids_one_too_high() -> Iterator[Any]:
    return gathered(TRAIN + 1)


def unfolded() -> Iterator[Any]:
    windows = torch.from_numpy(TRAIN.astype(np.int64)).unfold(0, BLOCK + 1, 1)
    for starts in torch.randperm(len(windows))[: STEPS * BATCH].split(BATCH):
        yield windows[starts, :-1], windows[starts, 1:]


def own_generator(seed: int) -> Any:
    rng = np.random.default_rng(seed)

    class Epochs:
        def __iter__(self) -> Iterator[Any]:
            return gathered(starts=lambda size: rng.integers(len(TRAIN) - BLOCK, size=size))

    return Epochs()


RIGHT = {
    "a generator of its own": own_generator,
    "batches of 4": lambda seed: gathered(size=4),
    "unfolded, without replacement": lambda seed: unfolded(),
    "sorted within a batch": lambda seed: gathered(
        starts=lambda size: np.sort(np.random.randint(len(TRAIN) - BLOCK, size=size))
    ),
    "a Dataset in one worker": lambda seed: sampled(num_workers=1, persistent_workers=True),
}
