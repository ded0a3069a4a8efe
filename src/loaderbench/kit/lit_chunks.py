"""This module writes LitData's chunks in this process, where `optimize` would start others."""

import os
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

from litdata.streaming import Cache

CHUNK_BYTES, LEAST_CHUNKS = 64 * 10**6, 16
"""LitData recommends `CHUNK_BYTES`.

A small data set gets smaller chunks, so that they can be shuffled.
"""
LONE_WRITER = {"DATA_OPTIMIZER_GLOBAL_RANK": "0", "DATA_OPTIMIZER_NUM_WORKERS": "1"}
"""These variables keep the writer from waiting for chunks from every rank under torchrun."""


def items_per_chunk(count: int, item_bytes: int) -> int:
    """Return how many of `count` items, each of `item_bytes`, go into a chunk.

    >>> items_per_chunk(1_000_000, 100_000)
    640
    """
    return max(1, min(CHUNK_BYTES // max(1, item_bytes), count // LEAST_CHUNKS))


def write_chunks(folder: Path, items: Iterable[Any], **options: Any) -> None:
    """Write `items` into `folder`, with the `options` of LitData's `Cache`.

    >>> write_chunks(Path("chunks"), range(4), chunk_size=2)
    """
    with mock.patch.dict(os.environ, LONE_WRITER), redirect_stdout(sys.stderr):
        chunks = Cache(str(folder), **options)
        for place, item in enumerate(items):
            chunks[place] = item
        chunks.done()
        chunks.merge()
