"""Each sample is a long string in RAM, whose every 16th character goes into an 8×4×2 feature."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from loaderbench.workloads.base import (
    Manifest,
    ScriptInputs,
    Variant,
    Workload,
    by_size,
    save_reference,
)

LENGTH = 1024
SHAPE = (8, 4, 2)
ALPHABET = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz0123456789/_-.", np.uint8)
CHUNK = 8192


def generate(folder: Path, _: str, labels: np.ndarray, random: np.random.Generator) -> Manifest:
    def features() -> Iterator[np.ndarray]:
        with (folder / "strings.txt").open("wb") as file:
            for start in range(0, len(labels), CHUNK):
                shape = (min(CHUNK, len(labels) - start), LENGTH + 1)
                lines = ALPHABET[random.integers(len(ALPHABET), size=shape, dtype=np.uint8)]
                lines[:, LENGTH] = ord("\n")
                file.write(lines.data)
                yield from lines[:, :LENGTH:16].reshape(-1, *SHAPE)

    save_reference(folder, features(), len(labels), np.uint8)
    return Manifest(["strings.txt"], SHAPE, payload_bytes=len(labels) * LENGTH)


SCRIPT = ScriptInputs(
    path_is="a text file with one item on each line",
    imports="from loaderbench.kit import read_lines",
    code='dataset = Lines(read_lines(path, encoding="utf-8-sig"))',
    sized="dataset",
    loop="for lines in loader:\n    samples += len(lines)  # your training step goes here",
)
WORKLOAD = Workload(
    name="metadata",
    version=1,
    variants={
        "": Variant(
            "A list of paths or captions",
            by_size(65_536, 131_072, 8_000_000),
            by_size(1024, 1024, 1024),
            1100,
        )
    },
    generate=generate,
    script=SCRIPT,
    baseline="list",
    in_ram=True,
    across_ranks="ranks",
    order=10,
)
