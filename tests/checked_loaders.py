"""Small loaders for the tests of the check, and the way that they are recorded and judged."""

import multiprocessing
import random
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

import torch
from torch.utils.data import (
    DataLoader,
    IterableDataset,
    default_collate,
    get_worker_info,
)

from loaderbench.check import record
from loaderbench.check.verdict import judge
from loaderbench.contract import Settings
from loaderbench.supervisor.recording import beside
from loaderbench.trial.loader_trial import LoaderTrial
from loaderbench.trial.messages import LoaderTask, Order, Recording
from loaderbench.trial.recording import recorder

COUNT = 70


def recorded(build, reference=None):
    """In a child, as recording wraps classes and seeds the global generators."""
    folder = Path(tempfile.mkdtemp(dir=".")).absolute()
    plan = Recording(str(folder), 60, 5000, seed=int(bool(reference)))
    task = LoaderTask(purpose=beside(reference, plan, 2) if reference else plan)
    order = Order(task, Settings(), str(folder), 0, 1, 0, "")

    def work():
        recorder.MOST_EPOCHS = 24  # which is quicker, and leaves the check less to go by
        LoaderTrial(order, task, MagicMock(), {}).run(build, sys.modules[__name__])

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0
    return record.Record.load(folder)


def verdict(reference, contender, **tolerances):
    right = recorded(reference)
    return judge(right, recorded(contender, right), tolerances, "it")


def picture(index):
    return torch.rand(3, 8, 8, generator=torch.Generator().manual_seed(index))


class Samples:
    def __init__(self, make=lambda index: (picture(index), index % 5), count=COUNT):
        self.make, self.count = make, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


class Stream(IterableDataset):
    def __init__(self, samples, *, split=True):
        self.samples, self.split = samples, split

    def __iter__(self):
        info = self.split and get_worker_info()
        first, step = (info.id, info.num_workers) if info else (0, 1)
        indices = list(range(first, len(self.samples), step))
        random.shuffle(indices)
        return map(self.samples.make, indices)


def loader(make=None, size=8, count=COUNT, kind=DataLoader, **options):
    samples = Samples(make, count) if make else Samples(count=count)
    shuffle = {} if "sampler" in options else {"shuffle": True}
    return lambda: kind(samples, size, **shuffle | options)


def changed(image=lambda x: x, label=lambda y: y, **options):
    return loader(lambda index: (image(picture(index)), label(index % 5)), **options)


def flipped(x, draw=random.random):
    return x.flip(2) * (1 + draw())


def by_hand(samples):
    def batches():
        for indices in torch.randperm(len(samples)).split(6):
            yield default_collate([samples[int(index)] for index in indices])

    return batches


def mixed_up(samples, share=None):
    x, y = default_collate(samples)
    y, share = torch.eye(5)[y], share or random.random()
    return share * x + (1 - share) * x.flip(0), share * y + (1 - share) * y.flip(0)
