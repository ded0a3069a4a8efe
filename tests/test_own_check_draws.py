"""The check of loaders that draw other random numbers than their reference."""

import functools
import itertools
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from checked_loaders import COUNT, Samples, Stream, by_hand, loader, mixed_up, recorded, verdict
from support import cli
from torch.nn import functional
from torch.utils.data import (
    DataLoader,
    IterableDataset,
    RandomSampler,
    default_collate,
    get_worker_info,
)

from loaderbench.check.significance import SIGNIFICANT, PairedDraws
from loaderbench.check.verdict import judge


@functools.cache
def scene(index):
    """A smooth image of its own colour, and the mask of its bright parts."""
    own = torch.Generator().manual_seed(index)
    coarse = torch.rand(1, 3, 5, 5, generator=own) * torch.tensor([1, 0.8, 0.5]).view(3, 1, 1)
    mask = functional.interpolate(coarse[:, :1], 24)[0, 0] > 0.5
    return functional.interpolate(coarse, 24, mode="bilinear")[0] + 0.3 * mask, mask.long()


def augmented(index, draw=random.random, flips=0.5, gain=0.4, then=None, apart=False):
    image, mask = scene(index)
    top, left, is_flipped = int(8 * draw()), int(8 * draw()), draw() < flips
    image, mask = (one[..., top : top + 16, left : left + 16] for one in (image, mask))
    image = image.flip(-1) if is_flipped else image
    mask = mask.flip(-1) if (draw() < flips if apart else is_flipped) else mask
    image = image * (1 + gain * (draw() - 0.5))
    return {"image": then(image) if then else image, "mask": mask, "label": index % 5}


def otherwise(index, **changes):
    return augmented(index, np.random.random, **changes)


def other(**changes):
    return loader(functools.partial(otherwise, **changes))


def blurred(image):
    return 0.7 * image + 0.3 * functional.avg_pool2d(image, 3, 1, 1, count_include_pad=False)


def own_generator():
    draw = np.random.default_rng(5).random
    return loader(lambda index: augmented(index, draw))()


def swapped_draws(index):
    draws = [random.random() for _ in range(4)]
    return augmented(index, iter(draws[1:] + draws[:1]).__next__)


def copied_to_workers():
    draw = np.random.default_rng(5).random
    return loader(lambda index: augmented(index, draw), num_workers=2)()


def seeded_by_index(index):
    random.seed(index)
    return augmented(index)


cached = functools.cache(augmented)


def cached_beside_a_draw(index):
    random.random()
    return cached(index)


def one_gain_a_batch(samples):
    batch = default_collate(samples)
    return batch | {"image": batch["image"] * (1 + 0.4 * (random.random() - 0.5))}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("reference"))
        return recorded(loader(augmented))


RIGHT = {
    "NumPy's generator": other(),
    "a generator of its own": own_generator,
    "the same draws in another order": loader(swapped_draws),
    "stored in another order": loader(lambda index: otherwise(index * 3 % COUNT)),
    "batched by hand": by_hand(Samples(otherwise)),
    "a stream": lambda: DataLoader(
        Stream(Samples(augmented)), 8, num_workers=2, persistent_workers=True
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_other_draws_pass_by_their_distribution(reference, name):
    found = judge(reference, recorded(RIGHT[name], reference), {}, "it")
    assert (found.fault, found.checked) == ("", "distribution")
    assert re.search(r'a shift of 0\.0\d+ in the mean of "image".* would have shown', found.remark)


WRONG = {
    "no flip": (other(flips=0), "never or less often mirrored from left to right"),
    "flipped a quarter of the time": (other(flips=0.25), "mirrored"),
    "no flip, batched by hand": (by_hand(other(flips=0)().dataset), '"(image|mask)" is'),
    "half the jitter": (other(gain=0.2), '"image" is less varied'),
    "BGR": (other(then=lambda x: x.flip(0)), '"image" is different in its channels'),
    "darker": (other(then=lambda x: 0.95 * x), '"image" is (darker|lower|less detailed|greyer)'),
    "blurred": (other(then=blurred), '"image" is (blurrier|less detailed)'),
    "NaN": (other(then=lambda x: x / (x > 0.1) * (x > 0.1)), '"image" has NaN'),
    "0 to 255": (other(then=lambda x: 255 * x), r'"image" runs from .* to \d{3},'),
    "a mask with its own flip": (other(apart=True), 'less (well lined up|in step) with "image"'),
    "another sample's image": (
        loader(lambda index: otherwise((index + 1) % COUNT) | {"label": index % 5}),
        'is not that of its "label"',
    ),
    "the validation split": (
        loader(lambda index: otherwise(index + COUNT)),
        "another distribution",
    ),
    "one draw for a batch": (
        loader(functools.partial(otherwise, gain=0), 16, collate_fn=one_gain_a_batch),
        "one draw for a whole batch",
    ),
    "the same draws, and a small change": (
        loader(lambda index: augmented(index, then=lambda x: x + 0.01 * (index == 7))),
        '"image" differs from it\'s in 1 of 70',
    ),
    "a cache": (loader(functools.cache(augmented)), "the same in every epoch"),
    "a cache beside a draw": (loader(cached_beside_a_draw), "the same in every epoch"),
    "a cache in each persistent worker": (
        loader(functools.cache(augmented), num_workers=2, persistent_workers=True),
        "comes back unchanged in",
    ),
    "seeded by its index": (loader(seeded_by_index), "the same in every epoch"),
    "a generator that is copied to each epoch's workers": (copied_to_workers, "seed|cache"),
    "one seed for all workers": (
        loader(
            augmented,
            num_workers=2,
            persistent_workers=True,
            worker_init_fn=lambda _: random.seed(0),
        ),
        "start from the same seed",
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_another_distribution_is_wrong_and_is_put_in_plain_words(reference, name):
    contender, message = WRONG[name]
    found = judge(reference, recorded(contender, reference), {}, "it")
    assert re.search(message, found.fault), found.fault


def test_crops_that_have_lost_their_random_aspect_are_wrong():
    def cropped(most):
        def make(index):
            aspect = most ** np.random.uniform(-1, 1)
            height, width = round(17 * aspect**0.5), round(17 / aspect**0.5)
            top, left = np.random.randint(25 - height), np.random.randint(25 - width)
            part = scene(index)[0][None, :, top : top + height, left : left + width]
            return functional.interpolate(part, 12, mode="bilinear")[0]

        return loader(make)

    assert "its stretch varies by" in verdict(cropped(4 / 3), cropped(1)).fault


def test_draws_of_a_collate_function_that_fall_out_of_step_are_other_draws():
    def noisy(batches_in_step):
        made = itertools.count()

        def collate(samples):
            if next(made) == batches_in_step:
                torch.rand(())
            x, y = default_collate(samples)
            return x + torch.rand_like(x), y

        return loader(size=2, collate_fn=collate)

    found = verdict(noisy(-1), noisy(31))
    assert (found.fault, found.checked) == ("", "distribution")


def test_equal_seeds_do_not_make_a_reversed_list_look_like_the_same_samples():
    def jittered(index):
        return augmented(index, gain=1.5)["image"], index // 14

    found = verdict(loader(jittered), loader(lambda index: jittered(COUNT - 1 - index)))
    assert (found.fault, found.checked) == ("", "distribution")


def test_mixup_in_batches_of_another_size_passes():
    found = verdict(loader(collate_fn=mixed_up), loader(size=14, collate_fn=mixed_up))
    assert (found.fault, found.checked) == ("", "distribution")


def light(index, draw=random.random, count=10**5):
    return torch.tensor([index / count, index % 7 + draw()]), index % 5


def test_a_long_epoch_is_checked_by_drawing_its_first_samples_again():
    right = recorded(loader(light, count=10**5))

    def judged(make, kind=lambda build: build):
        return judge(right, recorded(kind(loader(make, count=10**5)), right), {}, "it")

    assert judged(lambda index: light(index, np.random.random)).checked == "distribution"
    assert "another distribution" in judged(lambda i: light(i, lambda: np.random.beta(2, 2))).fault
    assert "the same in every epoch" in judged(functools.cache(light)).fault


def test_what_has_no_pair_is_not_passed():
    def unnumbered():
        for indices in torch.randperm(10**5).split(8):
            yield default_collate([light(int(index), np.random.random) for index in indices])

    found = verdict(loader(light, count=10**5), unnumbered)
    assert (found.fault, found.checked) == ("", "structure")
    assert "It is not shown to be right" in found.remark


TEXT = np.random.default_rng(0).zipf(1.3, 100_000) % 500 + 3


def windows(text=TEXT[:50_000], shift=1, start=lambda n: torch.randint(n, (12,)).numpy()):
    def batches():
        for _ in range(40):
            places = start(len(text) - 66)[:, None] + np.arange(64)
            yield torch.from_numpy(text[places]), torch.from_numpy(text[places + shift])

    return batches


def numpys(count):
    return np.random.randint(count, size=12)


@pytest.mark.parametrize(
    ("contender", "checked", "message"),
    [
        (windows(), "values", ""),
        (windows(start=numpys), "distribution", ""),
        (windows(shift=0), None, '"1" differs'),
        (windows(shift=2, start=numpys), None, 'less often equal to "0" one place later'),
        (windows(TEXT[50_000:], start=numpys), None, "come from another text"),
        (windows(TEXT[:25_000], start=numpys), None, "come from only a part"),
        (lambda: ((x, x.roll(-1, 1)) for x, _ in windows(start=numpys)()), None, "at the end of"),
        (windows(start=lambda n: np.random.randint(n - 12) + np.arange(12)), None, "more alike"),
    ],
)
def test_random_windows_of_a_text(contender, checked, message):
    found = verdict(windows(), contender)
    assert (found.checked, message in found.fault) == (checked, True), found.fault


def test_windows_from_a_dataset_and_from_a_generator_are_alike():
    def window(start):
        return torch.from_numpy(TEXT[start : start + 64]), torch.from_numpy(
            TEXT[start + 1 : start + 65]
        )

    sampled = loader(window, 12, sampler=RandomSampler(range(50_000 - 66), True, 480))
    for pair in ((windows(), sampled), (sampled, windows(start=numpys))):
        found = verdict(*pair)
        assert (found.fault, found.checked) == ("", "distribution")


def test_a_few_samples_in_another_order_pass_and_a_bug_among_them_does_not():
    right = recorded(loader(augmented, 4, count=20))

    def judged(make):
        return judge(right, recorded(loader(make, 4, count=20), right), {}, "it")

    assert judged(lambda index: otherwise((index + 5) % 20)).checked == "distribution"
    assert "mirrored" in judged(lambda index: otherwise(index, flips=0)).fault


class Packed(IterableDataset):
    def __init__(self, edit=lambda tokens: [*tokens, 1], documents=300):
        self.documents = [edit(list(one)) for one in np.array_split(TEXT[:30_000], 300)][:documents]

    def __iter__(self):
        info, tokens = get_worker_info(), []
        for document in self.documents[info.id :: info.num_workers] if info else self.documents:
            tokens += document
            while len(tokens) >= 128:
                yield torch.tensor(tokens[:128])
                del tokens[:128]


@pytest.mark.parametrize(
    ("packed", "message"),
    [
        (Packed(), ""),
        (Packed(list), "has the token 1 0 times"),
        (Packed(documents=280), "lacks"),
        (Packed(lambda tokens: [*sorted(tokens), 1]), "in another order"),
    ],
)
def test_a_stream_that_is_packed_at_other_places(packed, message):
    found = verdict(lambda: DataLoader(Packed(), 8), lambda: DataLoader(packed, 8, num_workers=2))
    assert message in found.fault and found.checked == (None if message else "distribution")


@pytest.mark.parametrize("draws", [1, 2, 4, 12])
def test_equal_distributions_give_the_z_of_chance(draws):
    """The columns are normal, skewed, two-valued and nearly constant."""
    rng, test = np.random.default_rng(draws), PairedDraws(400, np.zeros(400))
    for _ in range(100):
        shape = 2 * draws, 100
        kinds = (
            rng.normal(size=shape),
            rng.lognormal(0, 2, shape),
            *(rng.random(shape) < p for p in (0.5, 0.05)),
        )
        test.add(*np.split(np.hstack(kinds), 2))
    assert max(np.abs(test.shift()).max(), test.energy().max()) < SIGNIFICANT - 0.5
    assert 0.9 < test.shift().std() < 1.1
    assert draws == 1 or 0.1 < np.mean(test.energy() > 1) < 0.22


UNSEEDED = """
import random
import numpy as np
from torch.utils.data import DataLoader

class Noisy:
    def __init__(self):
        self.rng, self.chance = np.random.default_rng(), random.Random()
    def __len__(self):
        return 64
    def __getitem__(self, index):
        return self.rng.normal(index, 1, 8) + self.chance.random(), index

def bench_first():
    return DataLoader(Noisy(), 8, shuffle=True, num_workers=2)

def bench_copy():
    return DataLoader(Noisy(), 8, shuffle=True, num_workers=2)
"""


def test_a_generator_without_a_seed_does_not_make_the_same_code_wrong():
    Path("bench.py").write_text(UNSEEDED)
    cli("run", "bench.py", "--set=seconds=0.1", "--json=out.json")
    rows = json.loads(Path("out.json").read_text())["rows"]
    assert [(row["status"], row["checked"]) for row in rows] == [("ok", "values")] * 2
