"""Looks, second iterators, hidden RNGs and odd values never make a resume silently wrong."""

import collections
import dataclasses
import functools
import io
import itertools
import json
import multiprocessing
import pathlib
import random
import subprocess

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from loader_cases import Indexed, Stream, described, noise, seed_everything
from resume_cases import OwnGenerator, Resetting, Tally, streamed
from torch.utils.data import ConcatDataset

from loaderbench.kit import DataLoader
from loaderbench.kit.loading import tracking

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
GLOBAL_RNG = None


def resumed(loader, state):
    torch.save(state, file := io.BytesIO())
    loader.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    return loader


def rest_and_resumed(build, after):
    batches = iter(old := build())
    list(itertools.islice(batches, after))
    state, rest = old.state_dict(), described(list(batches))
    return rest, described(list(resumed(build(), state)))


class Slotted:
    __slots__ = ("rng",)

    def __init__(self, rng):
        self.rng = rng

    def __call__(self):
        return self.rng.random()


def in_a_global(rng):
    global GLOBAL_RNG
    GLOBAL_RNG = rng
    return lambda: GLOBAL_RNG.random()


def in_a_class(rng):
    holder = type("Holder", (), {"rng": rng, "__call__": lambda self: self.rng.random()})
    return holder()


def among_data(rng):
    rows = [*((str(number), number) for number in range(2000)), ("last", {(1, 2): rng})]
    return lambda: rows[-1][1][1, 2].random()


def in_an_array(rng):
    array = np.array([None, collections.deque([rng])], object)
    return lambda: array[1][0].random()


HIDINGS = [
    lambda rng: lambda: rng.random(),
    lambda rng: lambda rng=rng: rng.random(),
    lambda rng: rng.random,
    lambda rng: functools.partial(type(rng).random, rng),
    Slotted,
    in_a_global,
    in_a_class,
    among_data,
    in_an_array,
]
RNGS = [np.random.default_rng, np.random.RandomState, random.Random]


class Drawing:
    def __init__(self, draw):
        self.draw = draw

    def __iter__(self):
        return iter(sorted(range(12), key=lambda _: self.draw()))


def loader_with(draw, user, **options):
    if user == "dataset":
        return DataLoader(Indexed(lambda i: (i, draw(), noise()), 12), 2, True, **options)
    if user == "stream":
        return DataLoader(Stream(lambda i: (i, draw()), 12), 2, **options)
    if user == "sampler":
        return DataLoader(range(12), 2, sampler=Drawing(draw), **options)
    return DataLoader(range(12), 2, True, collate_fn=lambda batch: (batch, draw()), **options)


USERS = ["dataset", "stream", "sampler", "collate"]


@pytest.mark.parametrize("user", USERS)
def test_an_rng_is_found_wherever_it_is_kept(user):
    for hide, make in itertools.product(HIDINGS, RNGS):
        if user == "collate" or make is RNGS[0]:
            rest, again = rest_and_resumed(lambda h=hide, m=make: loader_with(h(m(None)), user), 2)
            assert (hide, again) == (hide, rest)


def test_the_rngs_of_very_many_parts_are_found():
    def build():
        rngs = map(np.random.default_rng, range(400))
        return DataLoader(
            ConcatDataset(Indexed(r.standard_normal, 2) for r in rngs), 100, True, collate_fn=list
        )

    rest, again = rest_and_resumed(build, 4)
    assert again == rest


def train(loader, first_epoch, done, looks, tells):
    """After the steps in `looks`, a second iterator gives so many batches and is dropped."""
    for epoch in range(first_epoch, 2):
        if tells:
            loader.set_epoch(epoch)
        for batch in loader:
            done += 1
            if done in looks:
                list(itertools.islice(loader, looks[done] if tells else 1))
            yield (epoch, described(batch)), loader.state_dict()


@settings(max_examples=60, derandomize=True)
@given(
    st.sampled_from(HIDINGS),
    st.sampled_from(RNGS),
    st.sampled_from(USERS),
    st.sampled_from([{}, {}, {}, {"num_workers": 1}]),
    st.dictionaries(st.integers(1, 11), st.sampled_from([1, 3, 99]), max_size=3),
    st.booleans(),
    st.integers(1, 11),
)
def test_any_cut_with_looks_and_hidden_rngs(hide, make, user, workers, looks, tells, cut):
    seed_everything(1)
    unbroken = list(train(loader_with(hide(make(1)), user, **workers), 0, 0, looks, tells))
    state = unbroken[cut - 1][1]
    seed_everything(2)
    loader = resumed(loader_with(hide(make(2)), user, **workers), state)
    again = [step for step, _ in train(loader, state["epoch"], cut, looks, tells)]
    assert (len(unbroken), again) == (12, [step for step, _ in unbroken[cut:]])


def shuffled(**options):
    return DataLoader(range(20), 2, shuffle=True, **options)


def test_a_look_that_is_kept_does_not_take_the_loops_place():
    next(kept := iter(old := shuffled()))
    for step, _ in enumerate(old, 1):
        assert len(list(resumed(shuffled(), old.state_dict()))) == (10 - step or 10)
    assert (old.state_dict()["epoch"], len(list(kept))) == (1, 9)


def test_two_open_iterators_are_refused_until_one_goes_on():
    batches = iter(old := shuffled())
    next(batches), next(batches), list(old)
    with pytest.warns(UserWarning, match="two iterators"):
        state = old.state_dict()
    with pytest.raises(ValueError, match="two iterators"):
        iter(resumed(shuffled(), state))
    next(batches)
    state, rest = old.state_dict(), described(list(batches))
    assert (state["epoch"], described(list(resumed(shuffled(), state)))) == (0, rest)


def test_a_look_that_is_kept_after_loading_does_not_silently_use_up_the_epoch():
    list(itertools.islice(old := shuffled(), 3))
    new = resumed(shuffled(), old.state_dict())
    next(kept := iter(new))
    with pytest.raises(ValueError, match="a look at the data"):
        list(new)
    (new := resumed(shuffled(), old.state_dict())).set_epoch(0)
    next(kept := iter(new))
    with pytest.warns(UserWarning, match="does not go on from the state"):
        list(new)
    assert len(list(kept)) == 6


def test_a_look_between_epochs_costs_the_next_one_nothing():
    (old := shuffled()).set_epoch(0)
    list(old), next(iter(old)), next(iter(old))
    state, second = old.state_dict(), described(list(old))
    assert (state["epoch"], described(list(resumed(shuffled(), state)))) == (1, second)


def test_a_look_restarts_persistent_workers_as_in_torch_and_counts_no_epoch():
    build = functools.partial(shuffled, num_workers=1, persistent_workers=True)
    batches = iter(old := build())
    for _ in range(2):
        next(batches), next(batches), next(iter(old))
    state, rest = old.state_dict(), described(list(batches))
    assert (state["epoch"], described(list(resumed(build(), state)))) == (0, rest)


@pytest.mark.parametrize("is_stream", [False, True])
def test_a_look_that_moves_a_shared_position_is_refused(is_stream):
    def build():
        if is_stream:
            return DataLoader(streamed(Resetting)(20), 2)
        return DataLoader(range(20), 2, sampler=Resetting(20))

    batches = iter(old := build())
    next(batches), next(batches), next(iter(old))
    with pytest.raises(ValueError, match="a second iterator changed"):
        iter(resumed(build(), old.state_dict()))


def test_a_look_at_a_hugging_face_stream_or_one_with_its_own_rng():
    import datasets

    rows = datasets.Dataset.from_dict({"n": range(20)})
    for make in (rows.to_iterable_dataset, functools.partial(streamed(OwnGenerator), 20)):
        batches = iter(old := DataLoader(make(), 2))
        next(batches), next(batches), next(iter(old)), next(batches)
        state, rest = old.state_dict(), described([*batches, *old])
        new = resumed(DataLoader(make(), 2), state)
        assert described([*new, *new]) == rest


class Batch:
    __slots__ = ("ids",)

    def __init__(self, ids):
        self.ids = ids


def one_among_zeros(ids):
    return torch.zeros(100_000).index_put_((torch.tensor([1]),), torch.tensor(float(ids[0])))


@pytest.mark.parametrize(
    "collate",
    [
        Batch,
        set,
        one_among_zeros,
        lambda ids: [[[[[[ids]]]]]],
        lambda ids: "x" * 5000 + str(ids),
        lambda ids: torch.tensor(ids).bfloat16().to_sparse(),
        lambda ids: collections.UserDict(x=np.array(ids, object)),
    ],
)
def test_a_stream_that_is_read_again_is_compared_by_its_contents(collate):
    def build(change):
        return DataLoader(Stream(lambda i: i + change * (i == 6), 20), 2, collate_fn=collate)

    list(itertools.islice(old := build(0), 5))
    assert len(list(resumed(build(0), old.state_dict()))) == 5
    with pytest.raises(ValueError, match="gives other batches"):
        iter(resumed(build(10), old.state_dict()))


def test_the_last_batch_of_a_stream_is_compared_if_there_is_time(monkeypatch):
    def build(change):
        return DataLoader(Stream(lambda i: i + change * (i == 6), 20))

    monkeypatch.setattr(tracking, "CHECKING_SHARE", float("inf"))
    list(itertools.islice(old := build(0), 7))
    assert len(list(resumed(build(0), old.state_dict()))) == 13
    with pytest.raises(ValueError, match="gives other batches"):
        iter(resumed(build(10), old.state_dict()))


def test_batches_that_cannot_be_compared_are_named():
    def build():
        return DataLoader(Stream(int, 8), 2, collate_fn=lambda ids: (one for one in ids))

    list(itertools.islice(old := build(), 2))
    with pytest.raises(ValueError, match=r"cannot be compared.*generator"):
        iter(resumed(build(), old.state_dict()))


@dataclasses.dataclass
class Shard:
    name: str


class Holding(Indexed):
    def state_dict(self):
        return {"held": self.make}

    def load_state_dict(self, state):
        self.make = state["held"]

    def __getitem__(self, index):
        return 1 // int(index)


@pytest.mark.parametrize(
    "value",
    [
        np.arange(3),
        np.float32(2),
        torch.ones(2, dtype=torch.bfloat16),
        collections.deque([b"", {1}, range(2), pathlib.Path("a")]),
        collections.defaultdict(list, a=[Shard("a")]),
        np.random.default_rng(0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_torch_load_and_json_accept_whatever_a_state_holds(value):
    def build(held):
        return DataLoader(Holding(held), 2, sampler=np.arange(8), skip_errors=1)

    (old := build(value)).set_epoch(np.int64(1))
    next(iter(old))
    new = resumed(build(None), json.loads(json.dumps(old.state_dict())))
    assert (len(list(new)), new.skipped, type(new.dataset.make)) == (3, old.skipped, type(value))
    assert repr(new.dataset.make).split(" at ")[0] == repr(value).split(" at ")[0]


def test_a_state_calls_no_function_that_was_not_allowed():
    state = DataLoader(Holding(subprocess.CompletedProcess([], 0))).state_dict()
    with pytest.raises(ValueError, match=r"subprocess\.CompletedProcess.*add_safe_globals"):
        resumed(DataLoader(Holding(None)), state)
    with torch.serialization.safe_globals([subprocess.CompletedProcess]):
        iter(loader := resumed(DataLoader(Holding(None)), state))
    assert loader.dataset.make.returncode == 0


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("is_stream", [False, True])
def test_a_large_state_is_seldom_saved_and_still_resumes_exactly(workers, is_stream):
    saves = multiprocessing.Value("i", 0)

    class Large(streamed(Resetting) if is_stream else Tally):
        def state_dict(self):
            saves.value += 1
            return super().state_dict() | {"table": bytes(4_000_000)}

    def build():
        return DataLoader(Large(200), 2, num_workers=workers, persistent_workers=workers > 0)

    assert len(list(build())) >= 100
    assert saves.value <= 12
    rest, again = rest_and_resumed(build, 21)
    assert again == rest


def test_batches_that_wait_to_be_made_again_stay_in_the_next_state():
    list(itertools.islice(old := shuffled(num_workers=2), 2))
    next(batches := iter(new := resumed(shuffled(), old.state_dict())))
    state, rest = new.state_dict(), described(list(batches))
    assert (len(rest[1]), described(list(resumed(shuffled(), state)))) == (7, rest)
