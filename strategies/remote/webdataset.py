"""WebDataset: tar shards in a random order, kept on the local disk and read through a buffer.

It follows https://github.com/webdataset/webdataset, with fsspec in place of a `pipe:` command.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import fsspec
import numpy as np
import webdataset as wds
from torch.utils.data import DataLoader
from webdataset.cache import FileCache
from webdataset.tariterators import group_by_keys, tar_file_expander

from loaderbench.kit import MappedBatches
from loaderbench.kit.remote import (
    Photo,
    decode_batch,
    download,
    in_shards,
    normalised,
    shard_count,
    uploaded,
)

SHUFFLE_BUFFER = 1000


def cached(folder: Path, shards: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for shard in shards:
        if (protocol := shard["url"].partition(":")[0]) != "file":
            wds.gopen_schemes[protocol] = lambda url, *_, **__: io.BytesIO(download(url))
            yield from FileCache(str(folder))([shard])
        else:
            with fsspec.open(shard["url"], expand=False) as stream:
                yield {"url": shard["url"], "stream": stream}


def as_photo(sample: dict[str, Any]) -> Photo:
    name = f"{sample['__url__']}, {sample['__key__']}"
    return sample["img"], int(sample["__key__"].partition("-")[2]), name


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
        for number, photos in enumerate(in_shards(urls, labels, count)):
            with open(folder / f"{number:06}.tar", "wb") as file, wds.TarWriter(file) as writer:
                for place, (encoded, label, _) in enumerate(photos):
                    writer.write({"__key__": f"{place}-{label}", "img": encoded})

    folder = uploaded(shards_url, f"webdataset{count}", urls, labels, write)
    shards = [f"{folder}/{number:06}.tar" for number in range(rank, count, world_size)]
    kept = Path(cache_dir, "kept", Path(folder).name)
    kept.mkdir(parents=True, exist_ok=True)
    stream = wds.DataPipeline(
        wds.SimpleShardList(shards),
        wds.split_by_worker,
        wds.shuffle(len(shards)),
        partial(cached, kept),
        tar_file_expander,
        group_by_keys,
        wds.shuffle(SHUFFLE_BUFFER),
        wds.map(as_photo),
    )
    return normalised(DataLoader(stream, collate_fn=decode_batch, **options))


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.remote import adapt_remote
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="WebDataset",
    use_when="You can store a copy as shards, in a format that many tools read.",
    avoid_when="You cannot store or cache shards, or need a full shuffle or equally long ranks.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_remote(ABOUT, make_loader, data, settings)
