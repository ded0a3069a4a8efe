"""Hugging Face's `datasets` as a stream: shuffled shards, through a shuffle buffer.

It follows https://huggingface.co/docs/datasets/about_mapstyle_vs_iterable.
"""

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import torch
from torch.utils.data import DataLoader

from loaderbench.kit import Epochs, converted
from loaderbench.kit.arrow_files import write_stream
from loaderbench.kit.ranks import shuffle_seed
from loaderbench.kit.tokens import TokenRows

SHUFFLE_BUFFER, SHARDS_PER_WORKER = 1000, 32


def collate(rows: TokenRows, examples: list[pa.Table]) -> tuple[torch.Tensor, torch.Tensor]:
    table = pa.concat_tables(examples)
    x = rows.padded([cell.values.to_numpy() for cell in table["input_ids"]])
    return torch.from_numpy(x), torch.tensor(table["number"].to_numpy())


def make_loader(
    rows: TokenRows, cache_dir: str, rank: int = 0, world_size: int = 1, **options: Any
) -> Epochs:
    def write(folder: Path) -> None:
        ids = pa.list_(pa.from_numpy_dtype(rows.tokens.dtype))
        schema = pa.schema({"number": pa.int64(), "input_ids": ids})
        write_stream(folder / "all.arrow", enumerate(rows), schema)

    folder = converted(cache_dir, "datasets-stream", rows.sources, write, rows.cut)
    table = datasets.Dataset.from_file(str(folder / "all.arrow"))
    table = table.shard(world_size, rank, contiguous=True)
    shards = min(len(table), SHARDS_PER_WORKER * max(1, options.get("num_workers", 0)))
    stream = table.to_iterable_dataset(shards).shuffle(shuffle_seed(), buffer_size=SHUFFLE_BUFFER)
    stream = stream.with_format("arrow")  # the others convert each example, which costs far more
    batches = DataLoader(stream, collate_fn=functools.partial(collate, rows), **options)
    epochs = itertools.count()

    def epoch() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        stream.set_epoch(next(epochs))
        if batches.num_workers or batches.pin_memory:
            yield from batches
        else:  # whole tables are faster than examples
            yield from (collate(rows, [table]) for table in stream.iter(options["batch_size"]))

    return Epochs(epoch)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.tokens import adapt_tokens
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Hugging Face datasets, streamed",
    use_when="The corpus is too large for the disk, or the disk is slow to seek.",
    avoid_when="It is on a local SSD, or you need a full shuffle.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_tokens(ABOUT, make_loader, data, settings)
