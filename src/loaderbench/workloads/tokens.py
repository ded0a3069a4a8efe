"""The samples are tokenised documents of very uneven length.

They are read as windows of 2,048 tokens, or padded to a batch.
"""

import math
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from loaderbench.common.errors import UserError
from loaderbench.common.files import digest
from loaderbench.kit.codecs.arrow_batches import is_arrow
from loaderbench.kit.codecs.token_files import (
    TOKEN_SUFFIXES,
    corpus_files,
    holds_documents,
    read_documents,
)
from loaderbench.kit.files.folders import ARRAY_SUFFIXES
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.tokens import ENDS, TOKENS, TokenRows, write_corpus
from loaderbench.workloads import base, cache, scan
from loaderbench.workloads.base import Manifest, ScriptInputs, Variant, Workload, by_size

LENGTH, VOCABULARY = 2048, 50_257
MEAN_TOKENS, LOG_SPREAD = 700, 1.0
"""The mean is FineWeb's, whose sample of 10 billion GPT-2 tokens has 14.9 million documents.

The spread is assumed.
"""
MOST_FILES = 1000


def _with_reference(folder: Path, ragged: bool) -> Manifest:
    rows = TokenRows(folder, LENGTH, ragged)
    ends = np.load(folder / ENDS) if ragged else LENGTH * np.arange(1, len(rows) + 1)
    cut = [part[:LENGTH] for part in np.split(rows.tokens, ends)[:-1]]
    filled = (np.concatenate([ids, np.zeros(LENGTH - len(ids), ids.dtype)]) for ids in cut)
    base.save_reference(folder, filled, len(cut), rows.tokens.dtype)
    return Manifest(
        [TOKENS, ENDS],
        (LENGTH,),
        rows.tokens.nbytes,
        dtype="int64",
        unpadded_values=sum(map(len, cut)) if ragged else 0,
    )


def _until(documents: Iterator[np.ndarray], tokens: int) -> Iterator[np.ndarray]:
    while tokens > 0 and (ids := next(documents, None)) is not None:
        yield ids[:tokens]
        tokens -= len(ids)


def generate(
    folder: Path, variant: str, labels: np.ndarray, random: np.random.Generator
) -> Manifest:
    def document() -> np.ndarray:
        length = random.lognormal(math.log(MEAN_TOKENS) - LOG_SPREAD**2 / 2, LOG_SPREAD)
        return (VOCABULARY ** random.random(math.ceil(length))).astype(np.int64)  # as Zipf's law

    if variant == "ragged":
        write_corpus(folder, (document() for _ in labels))
    else:
        endless = (document() for _ in range(len(labels) * LENGTH))
        write_corpus(folder, _until(endless, len(labels) * LENGTH))
    return _with_reference(folder, variant == "ragged")


@scan.blaming_the_files()
def prepare(files: scan.Listing, options: ReadOptions, items: int) -> Path:
    """Prepare the first windows of a user's corpus, with its files in a seeded random order."""
    source, found = files.source, files.sample(TOKEN_SUFFIXES, MOST_FILES)
    paths = [path for path in found.sample if os.path.isfile(path) and os.path.getsize(path)]
    with warnings.catch_warnings(record=True) as left_out:
        warnings.simplefilter("always")
        paths = corpus_files(paths, source, options)
    if not paths:
        raise scan.nothing_usable(source, WORKLOAD.name, TOKEN_SUFFIXES)

    def build(folder: Path) -> Manifest:
        documents = (ids for path in paths for ids in read_documents(path, options.key))
        write_corpus(folder, _until(documents, items * LENGTH))
        rows = TokenRows(folder, LENGTH)
        if not len(rows):
            raise UserError(f"{source}: its {len(rows.tokens):,} tokens do not fill one window")
        np.save(folder / "labels.npy", np.zeros(len(rows), np.int64))
        manifest = _with_reference(folder, ragged=False)
        manifest.notes = [
            f"Your data: its first {len(rows):,} windows of {LENGTH:,} tokens, whose highest id "
            f"is {rows.tokens.max():,}. They are measured from a flat copy.",
            *(str(one.message).replace(f"{found.root}{os.sep}", "") for one in left_out),
        ]
        return manifest

    stamps = scan.stamps(paths)
    name = f"{WORKLOAD.name}-own-{digest([stamps, options.key, items, WORKLOAD.version], 12)}"
    return cache.build_once(cache.folder_for(name), 12 * items * LENGTH, build)


def _rows_if_a_table(path: str, _: bool) -> str:
    return "rows" if is_arrow(path) and not holds_documents(path) else ""


SCRIPT = ScriptInputs(
    path_is="a file or folder of tokenised documents, as JSON Lines, Parquet, Arrow, npy or bin",
    libraries_for_files="Parquet and Arrow files need pyarrow.",
    imports="from loaderbench.kit.tokens import find_tokens",
    code="# With ragged=True, a row is one document, and a batch is padded with the id `pad`.\n"
    "rows = find_tokens(path, CACHE_DIR, length=2048, ragged=False, pad=0, key=$key$options)",
    options=("key", "whole"),
    code_of_variant={"ragged": ("ragged=False", "ragged=True")},
    sized="rows",
    loop="for x, number in loader:  # the token ids, and the number of each row\n"
    "    x = x.to(DEVICE, non_blocking=True)  # your training step goes below\n"
    "    samples += len(number)",
)
_ITEMS, _BATCHES = by_size(2048, 16_384, 262_144), by_size(32, 64, 64)
WORKLOAD = Workload(
    name="tokens",
    version=1,
    variants={
        "windows": Variant("Tokens, in windows of one length", _ITEMS, _BATCHES, 12 * LENGTH),
        "ragged": Variant("Tokens, as padded documents", _ITEMS, _BATCHES, 12 * LENGTH),
    },
    generate=generate,
    script=SCRIPT,
    baseline="datasets",
    order=42,
    kind=base.Kind("corpus", TOKEN_SUFFIXES - ARRAY_SUFFIXES, rank=5, handed_to=_rows_if_a_table),
    suffixes=TOKEN_SUFFIXES,
    most_files=MOST_FILES,
    prepare=prepare,
)
