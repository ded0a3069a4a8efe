"""Hugging Face's `datasets`, streaming Parquet shards in a random order through a shuffle buffer.

It follows https://huggingface.co/docs/datasets/stream.
"""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import torch
from torch.utils.data import DataLoader

from loaderbench.kit import Epochs, MappedBatches
from loaderbench.kit.ranks import shuffle_seed
from loaderbench.kit.remote import (
    decode_batch,
    in_shards,
    normalised,
    shard_count,
    storage_options,
    uploaded,
)

SHUFFLE_BUFFER, ROW_GROUP = 1000, 100


def collate(examples: list[dict[str, Any]]) -> tuple[torch.Tensor, torch.Tensor]:
    return decode_batch((one["image"], one["label"], one["url"]) for one in examples)


def make_loader(
    urls: Sequence[str],
    labels: np.ndarray,
    shards_url: str,
    rank: int = 0,
    world_size: int = 1,
    **options: Any,
) -> MappedBatches:
    count = shard_count(len(urls), world_size * max(1, options.get("num_workers", 0)))

    def write(folder: Path) -> None:
        for number, photos in enumerate(in_shards(urls, labels, count)):
            table = pa.table(list(zip(*photos, strict=True)), names=["image", "label", "url"])
            file = folder / f"{number:06}.parquet"
            pq.write_table(table, file, ROW_GROUP, compression="none", use_dictionary=False)

    folder = uploaded(shards_url, f"parquet{count}", urls, labels, write)
    shards = [f"{folder}/{number:06}.parquet" for number in range(rank, count, world_size)]
    ahead = ds.ParquetFragmentScanOptions(cache_options=pa.CacheOptions(prefetch_limit=1))
    stream = datasets.load_dataset(
        "parquet",
        data_files=shards,
        split="train",
        streaming=True,
        storage_options=storage_options(folder),
        fragment_scan_options=ahead,
    ).shuffle(shuffle_seed(), buffer_size=SHUFFLE_BUFFER)
    batches = DataLoader(stream, collate_fn=collate, **options)
    epochs = itertools.count()

    def epoch() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        stream.set_epoch(next(epochs))
        yield from batches

    return normalised(Epochs(epoch))


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.remote import adapt_remote
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Hugging Face datasets, streamed",
    use_when="Your data is in Parquet files already, as on the Hub.",
    avoid_when="You cannot store a copy as Parquet, you need a full shuffle, or latency is high.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    # It sleeps for 5 s at the end of an epoch. That would decide a short one, and no real one.
    datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN = 0
    return adapt_remote(ABOUT, make_loader, data, settings)
