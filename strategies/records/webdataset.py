"""WebDataset: tar shards, streamed in a random order through a shuffle buffer.

It pays on object stores and spinning disks, where only long sequential reads are fast.
"""

import functools
import math
from typing import Any

import webdataset as wds

from loaderbench.contract import Batch, Data, Loader, Settings

from ._records import SHUFFLE_BUFFER, as_batch, floats, from_bytes, samples

LEAST_SHARDS = 16


def collate(shape: tuple[int, ...], records: list[dict[str, Any]]) -> Batch:
    x = from_bytes([record["bin"] for record in records], shape)
    return as_batch(x, [int(r["cls"]) for r in records], [int(r["__key__"]) for r in records])


def loader(data: Data, settings: Settings) -> Loader:
    per_shard = math.ceil(len(data.paths) / max(LEAST_SHARDS, 2 * settings.workers))
    pattern = str(data.scratch).replace("%", "%%") + "/%06d.tar"
    with wds.ShardWriter(pattern, maxcount=per_shard, verbose=0) as writer:
        for index, sample in enumerate(samples(data)):
            label = int(data.labels[index])
            writer.write({"__key__": f"{index:09}", "bin": sample.tobytes(), "cls": label})
    shards = sorted(map(str, data.scratch.glob("*.tar")))
    stream = wds.WebDataset(shards, shardshuffle=len(shards), empty_check=False)
    batches = settings.dataloader(
        stream.shuffle(SHUFFLE_BUFFER),
        shuffle=False,
        collate_fn=functools.partial(collate, data.shape),
    )
    return floats(batches)
