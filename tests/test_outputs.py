"""The check of one loader against another: what it calls wrong, and what it must not."""

import dataclasses
import itertools
import multiprocessing
import random
import re
import sys
import tempfile
from collections import namedtuple
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import (
    DataLoader,
    IterableDataset,
    Subset,
    WeightedRandomSampler,
    default_collate,
    get_worker_info,
)

from loaderbench import kit
from loaderbench.contract import Settings
from loaderbench.kit.threads import ThreadLoader
from loaderbench.outputs import record
from loaderbench.outputs.verdict import judge
from loaderbench.trial.messages import LoaderTask, Order, Recording
from loaderbench.trial.users.function import UsersTrial
from loaderbench.trial.users.layout import Layout

COUNT = 70


def recorded(build):
    """In a child, as recording wraps classes and seeds the global generators."""
    folder = Path(tempfile.mkdtemp(dir=".")).absolute()
    task = LoaderTask(purpose=Recording(str(folder), 60, 5000))
    order = Order(task, Settings(), str(folder), 0, 1, 0, "")

    def work():
        UsersTrial(order, task, MagicMock(), {}).run(build, sys.modules[__name__])

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0
    return record.Record.load(folder)


def verdict(reference, contender, **tolerances):
    return judge(recorded(reference), recorded(contender), tolerances, "it")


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
        return map(self.samples.make, range(first, len(self.samples), step))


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


def words(index):
    return torch.randint(2, 99, (3 + index % 11,), generator=torch.Generator().manual_seed(index))


def padded(rows, fill=0, length=0, **options):
    ids = pad_sequence([*rows, torch.ones(length).long()], True, fill, **options)[:-1]
    return {"ids": ids, "mask": (ids != fill).long()}


def boxes(index):
    image = picture(index)[:, : 4 + index % 4]
    return image, {"boxes": picture(index)[0, : index % 3, :4], "name": f"{index}.jpg"}


def zipped(samples):
    return tuple(zip(*samples, strict=True))


@dataclasses.dataclass
class Batch:
    x: torch.Tensor
    texts: list
    source: str = "train"


def as_dataclass(indices):
    return Batch(torch.stack([picture(i) for i in indices]), [f"é{i}" for i in indices])


Pair = namedtuple("Pair", "x y")
LONG = 10**5
RIGHT = {
    "another batch size and workers": (loader(), loader(size=5, num_workers=2)),
    "the kit's loader": (changed(flipped), changed(flipped, kind=kit.DataLoader, num_workers=2)),
    "threads": (changed(flipped), changed(flipped, kind=ThreadLoader, threads=2)),
    "a generator": (changed(flipped), by_hand(Samples(lambda i: (flipped(picture(i)), i % 5)))),
    "a stream": (loader(), lambda: DataLoader(Stream(Samples()), 8, num_workers=2)),
    "a subset": (
        changed(flipped, sampler=range(0, COUNT, 2)),
        lambda: DataLoader(Subset(changed(flipped)().dataset, range(0, COUNT, 2)), 4),
    ),
    "rounding": (changed(lambda x: x / 7), changed(lambda x: x * (1 / 7), size=5)),
    "rounding and no index": (
        loader(lambda i: (picture(i) / 7, i % 5), count=900),
        by_hand(Samples(lambda i: (picture(899 - i) * (1 / 7), (899 - i) % 5), 900)),
    ),
    "NaN": (changed(lambda x: (x - 0.5).log() / 7), changed(lambda x: (x - 0.5).log() * (1 / 7))),
    "bfloat16": (changed(torch.Tensor.bfloat16), changed(torch.Tensor.bfloat16, size=3)),
    "dropped at random": (loader(drop_last=True), loader(size=9, drop_last=True)),
    "drawn with replacement": (loader(sampler=WeightedRandomSampler(range(COUNT), COUNT)),) * 2,
    "padded to the longest": (
        loader(words, collate_fn=padded),
        loader(words, 5, collate_fn=padded),
    ),
    "padded less": (
        loader(words, collate_fn=lambda rows: padded(rows, -100, 32)),
        loader(words, collate_fn=lambda rows: padded(rows, -100)),
    ),
    "padded on the left": tuple(
        loader(words, size, collate_fn=lambda rows: padded(rows, padding_side="left"))
        for size in (8, 3)
    ),
    "time first": tuple(loader(words, size, collate_fn=pad_sequence) for size in (8, 17)),
    "lists of other sizes": tuple(loader(boxes, size, collate_fn=zipped) for size in (4, 17)),
    "lists of samples": tuple(loader(boxes, size, collate_fn=list) for size in (2, 23)),
    "a dataclass": tuple(loader(int, size, collate_fn=as_dataclass) for size in (8, 5)),
    "a named tuple": tuple(loader(lambda i: Pair(picture(i), str(i)), size) for size in (2, 34)),
    "an epoch of hours": (changed(flipped, count=LONG), changed(flipped, size=5, count=LONG)),
    "endless": (lambda: (default_collate([picture(i), picture(-i)]) for i in itertools.count()),)
    * 2,
}


@pytest.mark.parametrize("name", RIGHT)
def test_the_same_samples_pass_with_their_values_checked(name):
    found = verdict(*RIGHT[name])
    assert (found.fault, found.checked) == ("", "values")


def own_generator(x):
    return x * np.random.default_rng().random()


def mixed_up(samples):
    x, y = default_collate(samples)
    return x + random.random() * x.flip(0), y


def reversed_files(index):
    return flipped(picture(COUNT - 1 - index)), (COUNT - 1 - index) % 5


UNCOMPARABLE = {
    "another generator": (changed(flipped), changed(lambda x: flipped(x, np.random.random))),
    "one more draw": (changed(flipped), changed(lambda x: (random.random(), flipped(x))[1])),
    "generators of their own": (changed(own_generator), changed(own_generator)),
    "drawn for each batch": (loader(collate_fn=mixed_up), loader(size=5, collate_fn=mixed_up)),
    "numbered in another order": (changed(flipped), loader(reversed_files)),
    "a stream that draws": (
        changed(flipped),
        lambda: DataLoader(Stream(changed(flipped)().dataset), 8),
    ),
    "hours, in another order": (
        loader(count=LONG),
        loader(lambda i: (picture(-i), i % 5), count=LONG),
    ),
}


@pytest.mark.parametrize("name", UNCOMPARABLE)
def test_what_cannot_be_compared_is_not_wrong_and_says_so(name):
    found = verdict(*UNCOMPARABLE[name])
    assert (found.fault, found.checked) == ("", "structure")
    assert "structure" in found.remark


def damaged_by_its_reader():
    cache = [picture(index) for index in range(COUNT)]
    return DataLoader(Samples(lambda index: (cache[index].mul_(2), index % 5)), 8, True)


def cached_after_augmenting():
    return DataLoader([changed(flipped)().dataset[index] for index in range(COUNT)], 8, True)


def one_pixel(index):
    x = picture(index)
    x[1, 2, 3] += 0.01 * (index == 41)
    return x, index % 5


def swapped(x):
    return x.flip(0)


WRONG = {
    "channels": (loader(), changed(swapped), r'"0" differs .* 70 of 70 samples. In sample \d+, by'),
    "one pixel": (loader(), loader(one_pixel), r"in 1 of 70 samples. In sample 41, by up to 0.01"),
    "label": (loader(), changed(label=lambda y: y + 1), r'"1" differs .* it is \d in place of \d'),
    "label beside other draws": (
        changed(flipped),
        changed(own_generator, label=lambda y: y + 1),
        '"1" differs',
    ),
    "labels of other samples": (loader(), changed(label=lambda y: (y + 1) % 5), '"1" differs'),
    "missing": (loader(), loader(count=COUNT - 1), "1 sample of it missing: sample 69$"),
    "repeated": (
        loader(),
        loader(sampler=[3, *range(1, COUNT)]),
        "missing: sample 0; it has 1 sample repeated: sample 3$",
    ),
    "drop_last": (loader(), loader(drop_last=True), "6 samples of it missing"),
    "unsplit": (
        loader(),
        lambda: DataLoader(Stream(Samples(), split=False), 8, num_workers=2),
        "each of its 2 workers yields the whole",
    ),
    "dtype": (loader(), changed(torch.Tensor.half), '"0" is float16, and float32 in it'),
    "shape": (
        changed(own_generator),
        changed(lambda x: x[:2]),
        r"shape \(2, 8, 8\), and \(3, 8, 8",
    ),
    "fields": (loader(), loader(picture), 'its fields are "batch", and those of it are "0", "1"'),
    "text": (loader(str), loader(lambda i: f"{i}".replace("41", "4l")), "'4l' in place of"),
    "new randomness": (loader(), changed(flipped), '"0" differs'),
    "second epoch": (changed(lambda x: 2 * x), damaged_by_its_reader, "in the second epoch"),
    "frozen augmentation": (changed(flipped), cached_after_augmenting, "same in every epoch"),
    "a lost token": (
        loader(words, collate_fn=padded),
        loader(lambda i: words(i)[:12], 5, collate_fn=padded),
        r"its shape is \(12,\) in place of \(13,\)",
    ),
    "a box": (
        loader(boxes, 4, collate_fn=zipped),
        loader(
            lambda i: (boxes(i)[0], boxes(i)[1] | {"boxes": -boxes(i)[1]["boxes"]}),
            collate_fn=zipped,
        ),
        r"\"1.boxes\" differs .* \(1.name '\d+.jpg'\)",
    ),
    "channels, dropped at random": (
        loader(drop_last=True),
        changed(swapped, drop_last=True),
        '"0"',
    ),
    "channels, in hours": (loader(count=LONG), changed(swapped, count=LONG), '"0" differs'),
    "label, in hours": (loader(count=LONG), changed(label=lambda y: y + 1, count=LONG), '"1"'),
    "half of hours": (loader(count=LONG), loader(count=LONG // 2), "an epoch has 50,000"),
}


@pytest.mark.parametrize("name", WRONG)
def test_other_data_is_wrong_and_is_named(name):
    *loaders, message = WRONG[name]
    found = verdict(*loaders)
    assert re.search(message, found.fault), found


def test_a_near_miss_gives_the_option_that_admits_it():
    both = recorded(loader()), recorded(changed(lambda x: (x * 255).round() / 255))
    name, most = re.search(r"--tolerance (\S+)=(\S+) admits", judge(*both, {}, "it").fault).groups()
    assert (name, float(most)) == ("0", 0.002)
    assert judge(*both, {name: float(most)}, "it").checked == "values"
    assert judge(*both, {name: float(most) / 2}, "it").fault
    for far in (changed(swapped), changed(label=lambda y: y + 1)):
        assert "--tolerance" not in judge(both[0], recorded(far), {}, "it").fault


def test_a_tolerance_holds_for_integers_without_wrapping_round():
    def pixels(shift):
        return changed(lambda x: (x * 250).byte() + shift)

    both = recorded(pixels(2)), recorded(pixels(0))
    assert "--tolerance 0=2 admits" in judge(*both, {}, "it").fault
    assert judge(*both, {"0": 2}, "it").checked == "values"
    assert judge(*both, {"0": float("inf")}, "it").checked == "structure"


def test_values_that_find_no_room_are_still_told_apart(monkeypatch):
    monkeypatch.setattr(record, "MOST_KEPT_BYTES", 0)
    assert '"0" differs' in verdict(loader(), changed(swapped)).fault
    close = verdict(*RIGHT["rounding"])
    assert (close.fault, "means of their parts" in close.remark) == ("", True)


def test_a_contender_that_does_not_shuffle_is_told_on():
    assert "order is the same in every epoch" in verdict(loader(), loader(shuffle=False)).remark


@pytest.mark.parametrize(
    ("batch", "count"),
    [
        (torch.ones(7, 3), 7),
        ([torch.ones(7, 9), torch.ones(7, 9)], 7),
        ([torch.ones(3, 8, side) for side in range(1, 8)], 7),
        ({"x": torch.ones(50, 7, 4), "lengths": np.ones(7)}, 7),
        ({"nodes": torch.ones(90, 4), "y": torch.ones(7), "names": list("abcdefg")}, 7),
        (zipped([boxes(index) for index in range(4)]), 4),
        ([{"data": torch.ones(7, 3, 4), "label": torch.ones(7, 1)}], 7),
        (torch.nested.nested_tensor([torch.ones(n) for n in range(1, 8)], layout=torch.jagged), 7),
        (list("abcdefg"), 7),
        ((picture(0), 4), 1),
        ("a line", 1),
    ],
)
def test_samples_are_counted_where_no_loader_says_how_many(batch, count):
    layout = Layout(batch)
    assert layout.count(list(layout.columns(batch))) == count
