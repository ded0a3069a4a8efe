"""Samplers and Datasets that carry something from batch to batch, as people write them."""

import functools
import random

import numpy as np
import torch
from loader_cases import Indexed, Stream, noise
from torch.utils.data import BatchSampler, IterableDataset, get_worker_info

from loaderbench.kit import DataLoader
from loaderbench.kit.draws import SeededSampler


def shuffled(length, epoch):
    return random.Random(epoch).sample(range(length), length)


class Stateful:
    SAVED = ("position", "epoch")
    position = epoch = 0

    def state_dict(self):
        return {name: getattr(self, name) for name in self.SAVED}

    def load_state_dict(self, state):
        vars(self).update(state)


class Resetting(Stateful):
    """It goes on from its position, and resets that as a pass ends."""

    def __init__(self, length):
        self.length = length

    def items(self):
        return shuffled(self.length, self.epoch)

    def __iter__(self):
        for item in self.items()[self.position :]:
            self.position += 1
            yield item
        self.position, self.epoch = 0, self.epoch + 1


class Staying(Resetting):
    """It stays at its end, and starts again unless a state has just been loaded."""

    start = 0

    def __iter__(self):
        self.position, self.start = self.start, 0
        for item in self.items()[self.position :]:
            self.position += 1
            yield item
        self.epoch += 1

    def load_state_dict(self, state):
        self.start, self.epoch = state["position"], state["epoch"]


class OnlyEpochs(Resetting):
    SAVED = ("epoch",)

    def __iter__(self):
        self.epoch += 1
        yield from self.items()


class OwnIterator(Resetting):
    def __iter__(self):
        self.position, self.epoch = 0, self.epoch + 1
        return self

    def __next__(self):
        if self.position == len(self.items()):
            raise StopIteration
        self.position += 1
        return self.items()[self.position - 1]


class Cursor(Stateful):
    SAVED = ("position", "order")

    def __init__(self, order):
        self.order = order

    def __iter__(self):
        return self

    def __next__(self):
        if self.position == len(self.order):
            raise StopIteration
        self.position += 1
        return self.order[self.position - 1]


class WithCursor:
    """Only its iterator has a state."""

    def __init__(self, length):
        self.length, self.chance = length, random.Random(3)

    def items(self):
        return list(range(self.length))

    def __iter__(self):
        return Cursor(self.chance.sample(self.items(), len(self.items())))


class OwnGenerator:
    def __init__(self, length):
        self.length, self.chance = length, np.random.default_rng(0)

    def items(self):
        return list(range(self.length))

    def __iter__(self):
        yield from self.chance.permutation(self.items()).tolist()


class Counting(OwnGenerator):
    """It has no state to save, although each pass depends on those before it."""

    passes = 0

    def __iter__(self):
        self.passes += 1
        items = self.items()
        return iter([items[at] for at in shuffled(len(items), self.passes)])


class ArrayBatches:
    def __init__(self, length):
        self.length, self.chance = length, np.random.RandomState(0)

    def __iter__(self):
        return iter(np.array_split(self.chance.permutation(self.length), 3))


def streamed(kind):
    """The same class as a Dataset, of which each worker takes a share."""

    class Stream(kind, IterableDataset):
        def items(self):
            info = get_worker_info()
            share = slice(info.id, None, 1 + 2 * info.id) if info else slice(None)
            return super().items()[share]

    return Stream


class Tally(Indexed, Stateful):
    """A Dataset that takes indices, with a state and a generator inside its transform."""

    def __init__(self, length):
        self.length, self.transforms = length, [Indexed(torch.Generator().manual_seed(1))]

    def __getitem__(self, index):
        self.position += 1
        drawn = torch.rand(1, generator=self.transforms[0].make)
        return index, self.position, drawn, noise()


def augmented(length):
    return Indexed(lambda index: (index, noise()), length)


KINDS = [Resetting, Staying, OnlyEpochs, OwnIterator, WithCursor, OwnGenerator]
LOADERS = {
    **{
        f"sampler {kind.__name__}": lambda n, kind=kind: (augmented(n), {"sampler": kind(n)})
        for kind in KINDS
        if kind is not OwnIterator  # which torch's BatchSampler restarts for each batch
    },
    **{f"stream {kind.__name__}": lambda n, kind=kind: (streamed(kind)(n), {}) for kind in KINDS},
    "seeded": lambda n: (augmented(n), {"sampler": SeededSampler(range(n))}),
    "tally": lambda n: (Tally(n), {"shuffle": True}),
    "arrays": lambda n: (augmented(n), {"batch_sampler": ArrayBatches(n), "batch_size": 1}),
    "wrapped": lambda n: (
        augmented(n),
        {"sampler": BatchSampler(Resetting(n), 3, False), "batch_size": None},
    ),
}


def drawn(index):
    return index + random.random()


RELEASED = {
    "shuffled": lambda: DataLoader(Indexed(drawn, 12), 2, shuffle=True, num_workers=2),
    "between epochs": lambda: DataLoader(
        Indexed(drawn, 6), 2, shuffle=True, num_workers=2, persistent_workers=True
    ),
    "stream": lambda: DataLoader(Stream(drawn, 12), 2, num_workers=2),
    "stream without workers": lambda: DataLoader(Stream(drawn, 12), 2),
}
"""The loaders of released/loader_states.pt.xz, whose states were taken after three batches."""


def _of_format_2(name, **options):
    dataset, own = LOADERS[name](12)
    return DataLoader(dataset, **{"batch_size": 2} | options | own)


_PERSISTENT = {"num_workers": 2, "persistent_workers": True}
RELEASED_2 = {
    **{name: functools.partial(_of_format_2, name) for name in LOADERS},
    **{
        f"{name} with workers": functools.partial(_of_format_2, name, **_PERSISTENT)
        for name in ("tally", "sampler Resetting", "stream Resetting", "stream OwnGenerator")
    },
}
"""The loaders of released/loader_states_2.pt.xz, whose states were taken within the second epoch
and after it."""


def listed(batch):
    if isinstance(batch, list | tuple):
        return [listed(part) for part in batch]
    return batch.tolist() if isinstance(batch, torch.Tensor) else batch
