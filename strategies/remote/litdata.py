"""LitData's chunks, which it downloads ahead in a thread and keeps on the local disk.

It finds its rank by itself. Its guide is https://github.com/Lightning-AI/litdata#streaming-kwargs.
"""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import litdata
import numpy as np

from loaderbench.kit import MappedBatches
from loaderbench.kit.lit_chunks import write_chunks
from loaderbench.kit.remote import (
    decode_batch,
    endpoint_option,
    in_shards,
    normalised,
    shard_count,
    uploaded,
)


def make_loader(
    urls: Sequence[str],
    labels: np.ndarray,
    shards_url: str,
    cache_dir: str,
    rank: int = 0,
    world_size: int = 1,
    **options: Any,
) -> MappedBatches:
    count = shard_count(len(urls), world_size * max(1, options.get("num_workers", 0)))

    def write(folder: Path) -> None:
        photos = itertools.chain.from_iterable(in_shards(urls, labels, count))
        write_chunks(folder, photos, chunk_size=math.ceil(len(urls) / count))

    folder = uploaded(shards_url, f"litdata{count}", urls, labels, write).removeprefix("file://")
    stream = litdata.StreamingDataset(
        folder, cache_dir=str(cache_dir), shuffle=True, storage_options=endpoint_option(folder)
    )
    batches = litdata.StreamingDataLoader(stream, collate_fn=decode_batch, **options)
    return normalised(batches)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.remote import adapt_remote
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="LitData",
    use_when="You can store a copy as chunks, and training must resume in mid-epoch.",
    avoid_when="You cannot store a copy as chunks, need a full shuffle, or have no local disk.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    # Its client takes only HTTPS, and has no option for a server on the loopback.
    litdata.streaming.downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True
    return adapt_remote(ABOUT, make_loader, data, settings)
