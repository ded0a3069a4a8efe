"""Loaders of other libraries for several ranks, and five faults that their trackers report.

Every loader has the same 960 samples, each with its number and a random augmentation. The folder
SPLITS_DATA gets their shards. `studies/splits/run.py` counts each loader's epoch.
"""

import os
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

COUNT, SHARDS, BATCH = 960, 8, 16
FOLDER = Path(os.environ.get("SPLITS_DATA", "."))


def sample(number: int) -> dict[str, Any]:
    return {"number": number, "x": torch.rand(4) + number, "label": number * 4 // COUNT}


def augmented(stored: dict[str, Any]) -> dict[str, Any]:
    return sample(int(stored["cls" if "cls" in stored else "number"]))


class Numbers(torch.utils.data.Dataset[dict[str, Any]]):
    def __len__(self) -> int:
        return COUNT

    def __getitem__(self, index: int) -> dict[str, Any]:
        return sample(index)


def write_shards() -> None:
    import webdataset
    from litdata.streaming import Cache

    with webdataset.ShardWriter(str(FOLDER / "%d.tar"), COUNT // SHARDS, verbose=0) as shards:
        for number in range(COUNT):
            shards.write({"__key__": f"{number:04}", "cls": number})
    cache = Cache(str(FOLDER / "lit"), chunk_size=COUNT // SHARDS)
    for number in range(COUNT):
        cache[number] = {"number": number}
    cache.done()
    cache.merge()


def bench_webdataset() -> Any:
    import webdataset

    urls = [str(FOLDER / f"{number}.tar") for number in range(SHARDS)]
    stream = webdataset.WebDataset(urls, shardshuffle=4, nodesplitter=webdataset.split_by_node)
    return DataLoader(stream.shuffle(64).decode().map(augmented), BATCH, num_workers=2)


def _hugging_face(**shuffling: Any) -> Any:
    import datasets
    from datasets.distributed import split_dataset_by_node

    stream = datasets.Dataset.from_dict({"number": range(COUNT)}).to_iterable_dataset(SHARDS)
    stream = stream.shuffle(buffer_size=64, **shuffling).map(augmented)
    return split_dataset_by_node(stream, dist.get_rank(), dist.get_world_size())


def bench_hugging_face() -> Any:
    return DataLoader(_hugging_face(seed=0), BATCH, num_workers=2)


def bench_litdata() -> Any:
    import litdata

    stream = litdata.StreamingDataset(str(FOLDER / "lit"), shuffle=True, transform=augmented)
    return litdata.StreamingDataLoader(stream, batch_size=BATCH, num_workers=2)


def bench_torchdata() -> Any:
    from torchdata.stateful_dataloader import StatefulDataLoader

    data = Numbers()
    return StatefulDataLoader(data, BATCH, sampler=DistributedSampler(data), num_workers=2)


class _GloballyShuffled(torch.utils.data.Sampler[int]):
    """This sampler takes its share of a permutation from torch's global generator."""

    def __len__(self) -> int:
        return COUNT // dist.get_world_size()

    def __iter__(self) -> Iterator[int]:
        yield from torch.randperm(COUNT)[dist.get_rank() :: dist.get_world_size()].tolist()


def bench_drifting_rng() -> Any:
    """After huggingface/lerobot#3768: all ranks are seeded alike, and one then draws more."""
    torch.manual_seed(0)
    if dist.get_rank() == 0:
        torch.rand(1)
    return DataLoader(Numbers(), BATCH, sampler=_GloballyShuffled())


def bench_unseeded_shards() -> Any:
    """After huggingface/datasets#5696: the shards are shuffled without a seed."""
    return DataLoader(_hugging_face(), BATCH, num_workers=2)


def bench_lost_buffer() -> Any:
    """After huggingface/datasets#7901: a checkpoint does not hold the shuffle buffer."""
    from torchdata.stateful_dataloader import StatefulDataLoader

    return StatefulDataLoader(_hugging_face(seed=0), BATCH)


class _CountingEpochs(_GloballyShuffled):
    """This sampler counts the epochs itself, and so starts at 0 in a new process."""

    epoch = 0

    def __iter__(self) -> Iterator[int]:
        order = torch.randperm(COUNT, generator=torch.Generator().manual_seed(self.epoch))
        yield from order[dist.get_rank() :: dist.get_world_size()].tolist()
        self.epoch += 1


def bench_restarted_sampler() -> Any:
    """After huggingface/accelerate#4071: a resume skips into the order of epoch 0."""
    from torchdata.stateful_dataloader import StatefulDataLoader

    return StatefulDataLoader(Numbers(), BATCH, sampler=_CountingEpochs())


class _EndlessDraws(IterableDataset[dict[str, Any]]):
    def __iter__(self) -> Iterator[dict[str, Any]]:
        rng = random.Random(0)
        while True:
            yield sample(rng.randrange(10**6))


def bench_one_seed() -> Any:
    """After dreamzero0/dreamzero#91: every rank and worker draws from the same seed."""
    return DataLoader(_EndlessDraws(), BATCH, num_workers=2)
