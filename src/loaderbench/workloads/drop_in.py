"""Each variant is one kind of ordinary Dataset, which goes through either DataLoader unedited."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from loaderbench.workloads import arrays, base, images
from loaderbench.workloads.base import Manifest, ScriptInputs, Variant, Workload, by_size

TOKENS, VOCABULARY = 2048, 50_257
SLOW_SHARE, SLOW_S = 1 / 1000, 0.1
"""In `uneven`, this share of the samples waits this long, as a read that is tried again does."""


def _random_crop(random: np.random.Generator, width: int, height: int) -> list[int]:
    """Draw top, left, height, width and a flip, by the rule of the usual training recipe."""
    while True:
        area = width * height * random.uniform(0.08, 1)
        aspect = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if rows <= height and columns <= width:
            top, left, flip = random.integers([height - rows + 1, width - columns + 1, 2]).tolist()
            return [top, left, rows, columns, flip]


def _photos(folder: Path, labels: np.ndarray, random: np.random.Generator) -> Manifest:
    """Write the photos and draw their crops here, so that every sample has one correct value."""
    manifest, crops = images.write_photos(folder, "small", labels, random), []

    def cropped(path: str) -> np.ndarray:
        with Image.open(folder / path) as image:
            crops.append(_random_crop(random, *image.size))
            *box, flip = crops[-1]
            return images.cropped(image, box, bool(flip))

    base.save_reference(folder, map(cropped, manifest.paths), len(labels), np.uint8)
    np.save(folder / "crops.npy", crops)
    return manifest


def generate(
    folder: Path, variant: str, labels: np.ndarray, random: np.random.Generator
) -> Manifest:
    if variant == "npy":
        return arrays.generate(folder, "", labels, random)
    if variant == "jpegs":
        return _photos(folder, labels, random)
    count = len(labels)
    tokens = random.integers(1, VOCABULARY, (count, TOKENS), np.uint16)
    np.save(folder / "tokens.npy", tokens)
    if variant == "uneven":
        np.save(folder / "waits.npy", SLOW_S * (np.arange(count) % round(1 / SLOW_SHARE) == 0))
    if variant == "python":
        words = [f"w{number:x}" for number in range(VOCABULARY)]
        (folder / "words.txt").write_text("\n".join(words))
        lines = (" ".join(words[token] for token in row) for row in tokens.tolist())
        (folder / "texts.txt").write_text("\n".join(lines))
    if variant == "collate":
        lengths = random.integers(TOKENS // 4, TOKENS + 1, count)
        np.save(folder / "lengths.npy", lengths)
        tokens[np.arange(TOKENS) >= lengths[:, None]] = 0
    base.save_reference(folder, tokens, count, np.uint16)
    return Manifest(["tokens.npy"], (TOKENS,), tokens.nbytes, dtype="int64")


SCRIPT = ScriptInputs(
    path_is="a folder of npy or npz files, which stands in for your own Dataset",
    imports="from loaderbench.kit import find_arrays, read_crop\n"
    "from loaderbench.kit.tensors import to_tensor",
    code="key = $key  # the name of the array, if npz files hold several\n"
    "paths, labels, shape, _ = find_arrays(path, key$options)\n"
    "arrays = (to_tensor(read_crop(file, shape, key)).float() for file in paths)\n"
    "dataset = list(zip(arrays, labels))  # put your own Dataset here",
    options=("key", "whole", "allow_rounding"),
    for_differing_shapes="crop",
    sized="dataset",
)
_BATCH_SIZE = by_size(32, 64, 64)
_OF_TOKENS = Variant("Tokens", by_size(2048, 16_384, 262_144), _BATCH_SIZE, 4 * TOKENS)
WORKLOAD = Workload(
    name="drop-in",
    version=images.WORKLOAD.version + arrays.WORKLOAD.version,
    variants={
        "npy": Variant("npy files", by_size(256, 1024, 8192), _BATCH_SIZE, 1_650_000),
        "tokens": _OF_TOKENS,
        "jpegs": Variant("JPEGs", by_size(256, 1024, 50_000), _BATCH_SIZE, 290_000),
        "uneven": replace(_OF_TOKENS, title="Tokens, of which a few come late", waits=True),
        "collate": replace(_OF_TOKENS, title="Tokens that a collate_fn pads"),
        "iterable": replace(_OF_TOKENS, title="Tokens from an IterableDataset"),
        "stateful": replace(_OF_TOKENS, title="Tokens from a Dataset that can resume"),
        "python": Variant(
            "Text that is tokenised in pure Python",
            by_size(512, 2048, 65_536),
            _BATCH_SIZE,
            10 * TOKENS,
        ),
    },
    generate=generate,
    script=SCRIPT,
    order=15,
)
