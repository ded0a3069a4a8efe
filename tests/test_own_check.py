"""The check of one loader against another: what it calls wrong, and what it must not."""

import dataclasses
import io
import itertools
import math
import random
import re
from collections import namedtuple

import numpy as np
import pytest
import torch
from checked_loaders import (
    COUNT,
    Samples,
    Stream,
    by_hand,
    changed,
    flipped,
    loader,
    mixed_up,
    picture,
    recorded,
    verdict,
)
from PIL import Image
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import (
    DataLoader,
    Subset,
    WeightedRandomSampler,
    default_collate,
)

from loaderbench import kit
from loaderbench.check import record
from loaderbench.check.verdict import judge
from loaderbench.kit.threads import ThreadLoader
from loaderbench.trial.layout import Layout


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


def with_length(index):
    return words(index), len(words(index))


def padded_with_lengths(samples):
    return padded([ids for ids, _ in samples]) | {"n": torch.tensor([n for _, n in samples])}


class Buckets:
    def __iter__(self):
        order = sorted(range(COUNT), key=lambda index: len(words(index)) + random.random())
        return (order[at : at + 7] for at in random.sample(range(0, COUNT, 7), COUNT // 7))


def numbered_apart(samples, owner=lambda number: number):
    rows = [target["boxes"] for _, target in samples]
    owners = [torch.full((len(one),), owner(number)) for number, one in enumerate(rows)]
    images = torch.stack([image[:, :4] for image, _ in samples])
    return {"image": images, "boxes": torch.cat(rows), "owner": torch.cat(owners)}


def joined(samples, **options):
    batch = numbered_apart(samples, **options)
    return batch["image"], torch.cat([batch["owner"][:, None], batch["boxes"]], 1)


class Endless:
    def __init__(self, sampler):
        self.sampler = sampler

    def __iter__(self):
        while True:
            yield from self.sampler


class Unstopping(DataLoader):
    """Its workers read on into the next epoch, as those of timm's and YOLO's loaders do."""

    batches = None

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        vars(self)["batch_sampler"] = Endless(self.batch_sampler)

    def __len__(self):
        return len(self.batch_sampler.sampler)

    def __iter__(self):
        if self.batches is None:
            self.batches = super().__iter__()
        return itertools.islice(self.batches, len(self))


class Resetting:
    """Like DALI's iterator, it goes on where it stood, and starts anew only after its end."""

    def __init__(self, batches):
        self.start, self.batches = batches.__iter__, iter(batches)

    def __iter__(self):
        return self

    def __next__(self):
        return next(self.batches)

    def reset(self):
        self.batches = self.start()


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
    "dropped by one batch size only": (loader(size=7, drop_last=True), loader(drop_last=True)),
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
    "buckets by length": (
        loader(with_length, collate_fn=padded_with_lengths),
        lambda: DataLoader(
            Samples(with_length), batch_sampler=Buckets(), collate_fn=padded_with_lengths
        ),
    ),
    "padded, and never shuffled": tuple(
        loader(words, size, collate_fn=padded, shuffle=False) for size in (8, 5)
    ),
    "a padded stream": tuple(
        (lambda size=size: DataLoader(Stream(Samples(words)), size, collate_fn=padded))
        for size in (8, 5)
    ),
    "joined boxes": tuple(loader(boxes, size, collate_fn=joined) for size in (8, 7)),
    "joined nodes": tuple(loader(boxes, size, collate_fn=numbered_apart) for size in (8, 5)),
    "mixup": (loader(collate_fn=mixed_up),) * 2,
    "stored in another order": (loader(), loader(lambda i: loader()().dataset[i * 3 % COUNT])),
    "dropped, and stored in another order": (
        loader(drop_last=True),
        loader(lambda i: loader()().dataset[i * 3 % COUNT], drop_last=True),
    ),
    "workers that never stop": (changed(flipped), changed(flipped, kind=Unstopping, num_workers=2)),
    "an iterator in mid-epoch": (loader(count=9000), lambda: Resetting(loader(count=9000)())),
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


def damaged_by_its_reader():
    cache = [picture(index) for index in range(COUNT)]
    return DataLoader(Samples(lambda index: (cache[index].mul_(2), index % 5)), 8, True)


def cached_after_augmenting():
    return DataLoader([changed(flipped)().dataset[index] for index in range(COUNT)], 8, True)


def one_pixel(index):
    x = picture(index)
    x[1, 2, 3] += 0.01 * (index == 41)
    return x, index % 5


def last_one_wrong(index):
    return picture(index) + (index == COUNT - 1), index % 5


def swapped(x):
    return x.flip(0)


class ByClass:
    def __iter__(self):
        return (list(range(label, COUNT, 5)) for label in random.sample(range(5), 5))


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
    "second epoch": (changed(lambda x: 2 * x), damaged_by_its_reader, "in a later epoch"),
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
    "the value that pads": (
        loader(words, collate_fn=lambda rows: padded(rows, -100)),
        loader(words, 5, collate_fn=padded),
        '"ids" is padded with 0 on the right, and with -100 on the right in it',
    ),
    "the side that is padded": (
        loader(words, collate_fn=padded),
        loader(words, collate_fn=lambda rows: padded(rows, padding_side="left")),
        "padded with 0 on the left",
    ),
    "the value that pads to one length": (
        loader(words, collate_fn=lambda rows: padded(rows, -100, 32)),
        loader(words, collate_fn=lambda rows: padded(rows, 0, 32)),
        '"ids" differs',
    ),
    "boxes of the wrong image": (
        loader(boxes, collate_fn=joined),
        loader(
            boxes,
            7,
            collate_fn=lambda rows: joined(rows, owner=lambda n: min(n + 1, len(rows) - 1)),
        ),
        '"1" differs',
    ),
    "mixup without its labels": (
        loader(collate_fn=mixed_up),
        loader(collate_fn=lambda rows: (mixed_up(rows)[0], mixed_up(rows, 1)[1])),
        '"1"',
    ),
    "scrambled, dropped at random": (
        loader(drop_last=True),
        changed(lambda x: x.permute(1, 2, 0).reshape(3, 8, 8), lambda y: y + 1, drop_last=True),
        '"0"',
    ),
    "the validation split": (
        loader(),
        loader(lambda i: (picture(-i - 1), i % 5)),
        '"0" has values',
    ),
    "the validation split, in hours": (
        loader(count=LONG),
        loader(lambda i: (picture(-i - 1), i % 5), count=LONG),
        '"0" has values that it never gives',
    ),
    "channels, from an iterator in mid-epoch": (
        loader(count=9000),
        lambda: Resetting(changed(swapped, count=9000)()),
        '"0"',
    ),
    "with replacement, dropped at random": (
        loader(drop_last=True),
        loader(drop_last=True, sampler=WeightedRandomSampler([1] * COUNT, COUNT)),
        "samples are repeated",
    ),
    "batches of one class": (
        loader(),
        lambda: DataLoader(Samples(), batch_sampler=ByClass()),
        'far less mixed: two samples of one have the same "1" 100% of the time',
    ),
    "an order from one seed": (
        loader(),
        lambda: iter(loader(generator=torch.Generator().manual_seed(0))()),
        "its order is the same in every epoch",
    ),
    "another balance": (
        loader(sampler=WeightedRandomSampler([4, 1, 1, 1, 1] * 14, 4 * COUNT)),
        loader(sampler=WeightedRandomSampler([1] * COUNT, 4 * COUNT)),
        r'balance of classes differs: "1" is 0 in [12]\d.\d% of its samples, and in [45]\d',
    ),
    "half of hours": (loader(count=LONG), loader(count=LONG // 2), "an epoch has 50,000"),
}


@pytest.mark.parametrize("name", WRONG)
def test_other_data_is_wrong_and_is_named(name):
    *loaders, message = WRONG[name]
    found = verdict(*loaders)
    assert re.search(message, found.fault), found


def test_a_changed_image_puts_no_blame_on_its_label():
    for contender in (changed(swapped), by_hand(changed(swapped)().dataset)):
        fault = verdict(loader(), contender).fault
        assert '"0"' in fault and '"1"' not in fault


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
        return recorded(changed(lambda x: (x * 235).byte() + shift))

    both = pixels(1), pixels(0)
    assert "--tolerance 0=1 admits" in judge(*both, {}, "it").fault
    assert judge(*both, {"0": 1}, "it").checked == "values"
    assert "--tolerance" not in judge(both[0], pixels(17), {}, "it").fault


def test_a_waived_field_costs_no_rank_and_is_named():
    found = verdict(loader(), changed(swapped), **{"0": math.inf})
    assert (found.fault, found.checked) == ("", "values")
    assert 'You waived "0"' in found.remark
    assert verdict(loader(), loader(), **{"0": math.inf, "1": math.inf}).checked == "structure"


def test_values_that_find_no_room_are_never_taken_for_equal(monkeypatch):
    monkeypatch.setattr(record, "MOST_KEPT_BYTES", 50 * 768)
    assert (
        "in 1 of 70" in verdict(loader(shuffle=False), loader(last_one_wrong, shuffle=False)).fault
    )
    close = verdict(*RIGHT["rounding"])
    assert close.fault == "" and re.search(r"The values of [1-5]\d samples", close.remark)


def test_a_fixed_order_is_wrong_unless_the_user_means_it():
    both = recorded(loader()), recorded(loader(shuffle=False))
    assert "--tolerance order=inf admits it" in judge(*both, {}, "it").fault
    found = judge(*both, {"order": math.inf}, "it")
    assert (found.checked, "You waived its order" in found.remark) == ("values", True)


def test_a_wrong_image_is_drawn_below_the_references():
    drawn = np.asarray(Image.open(io.BytesIO(verdict(loader(), changed(swapped)).picture)))
    upper, lower = drawn[:192], drawn[-192:]
    assert upper.std() > 10 and np.array_equal(upper[..., ::-1], lower)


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
