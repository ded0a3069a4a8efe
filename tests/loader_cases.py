"""Datasets, samplers and collate functions for the drop-in DataLoader, and an exact comparison."""

import collections
import dataclasses
import random

import numpy as np
import torch
from torch.utils.data import (
    DistributedSampler,
    IterableDataset,
    SubsetRandomSampler,
    WeightedRandomSampler,
    default_collate,
    get_worker_info,
)

LARGE = 9000
"""So many float32 values travel in shared memory."""
Pair = collections.namedtuple("Pair", "x y")


@dataclasses.dataclass
class Record:
    values: object
    name: str


class Tagged(torch.Tensor):
    pass


def noise():
    info = get_worker_info()
    who = info.id + info.num_workers + info.seed % 1000 if info else 0
    return torch.rand(1).item() + random.random() + np.random.normal() + who


def large(index):
    return torch.arange(LARGE) + index + noise()


def tagged(index):
    tensor = large(index).as_subclass(Tagged)
    tensor.tag = index
    return tensor


STACKABLE = [
    lambda i: (large(i), i),
    lambda i: {"x": [large(i).numpy(), noise()], "name": f"n{i}", "none": torch.empty(0, 2)},
    lambda i: Pair(large(i).view(10, 30, 30).permute(2, 0, 1), np.int32(i)),
    lambda i: collections.OrderedDict(x=large(i).repeat(2).bfloat16(), flag=i % 2 == 0),
    lambda i: [large(i).double() if i % 3 == 0 else large(i), b"bytes", torch.tensor(noise())],
    lambda i: (np.full(3, noise()), large(i)[:5000]),
    lambda i: (np.full((2, 3), i).T, np.array(i), np.ones(2, "f4" if i % 2 else "f8")),
    lambda i: large(i)[:: 1 + (i == 5)],  # ragged at one sample, which is an error
]
UNSTACKABLE = [
    lambda i: Record(large(i)[i * 200 :].numpy(), "é" * 20_000),
    lambda i: (tagged(i), None, {i}, np.array(["a", "b"]), torch.eye(2).to_sparse()),
    lambda i: large(i).view(90, 100).T[:, : 90 - i],
]


def shifted(samples):
    return {"batch": default_collate(samples), "noise": noise()}


def unchanged(samples):
    return samples


ORDERS = [
    lambda n, size: {"batch_size": size},
    lambda n, size: {"batch_size": size, "shuffle": True},
    lambda n, size: {"batch_size": size, "shuffle": True, "drop_last": True},
    lambda n, size: {"batch_size": size, "shuffle": True, "generator": seeded()},
    lambda n, size: {"batch_size": size, "sampler": WeightedRandomSampler([1] * n, 9)},
    lambda n, size: {"batch_size": size, "sampler": SubsetRandomSampler(range(n), seeded())},
    lambda n, size: {"batch_size": size, "sampler": DistributedSampler(range(n), 2, 1)},
    lambda n, size: {"batch_sampler": [list(range(min(n, k))) for k in (1, size, 2)]},
    lambda n, size: {"batch_size": None, "shuffle": True},
]


def seeded():
    return torch.Generator().manual_seed(5)


def seed_everything(seed):
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


def reseed_numpy(worker):
    np.random.seed(worker + torch.initial_seed() % 1000)


class Indexed:
    def __init__(self, make, length=32):
        self.make, self.length = make, length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.make(index)


class Together(Indexed):
    def __getitems__(self, indices):
        return [self.make(index) for index in reversed(indices)]


class Stream(IterableDataset):
    """Each later worker has a shorter share."""

    def __init__(self, make, length):
        self.make, self.length = make, length

    def __iter__(self):
        worker = get_worker_info().id if get_worker_info() else 0
        return map(self.make, range(worker, self.length, 1 + 3 * worker))


def described(value):
    """Plain values, which are equal only if types, shapes and all elements are."""
    kind = type(value).__name__
    if isinstance(value, torch.Tensor):
        values = value.to_dense().double().numpy().tobytes()
        return kind, value.dtype, value.shape, value.layout, hash(values), vars(value)
    if isinstance(value, np.ndarray):
        return kind, value.dtype, value.shape, hash(value.tobytes())
    if isinstance(value, dict):
        return kind, [(key, described(part)) for key, part in value.items()]
    if isinstance(value, list | tuple):
        return kind, [described(part) for part in value]
    return kind, described(vars(value)) if isinstance(value, Record) else value


def begin_epoch(loader, epoch):
    if isinstance(loader.sampler, DistributedSampler):
        loader.sampler.set_epoch(epoch)
    return iter(loader)


def batches_and_errors(iterator):
    while True:
        try:
            yield next(iterator)
        except StopIteration:
            return
        except (RuntimeError, TypeError) as error:
            yield type(error)
