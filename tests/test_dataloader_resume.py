"""A resumed run goes on exactly as the unbroken one does, or stops and says why."""

import io
import itertools
import json
import lzma
import multiprocessing
import random

import loader_cases as cases
import numpy as np
import pytest
import resume_cases
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from loader_cases import Indexed, described, seed_everything
from resume_cases import LOADERS, Counting, Resetting, streamed
from support import ROOT
from torch.utils.data import DistributedSampler, IterableDataset, get_worker_info

from loaderbench.kit import DataLoader

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
RELEASED = ROOT / "tests/released/loader_states.pt.xz"
WORKERS = [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]


def stored(state):
    torch.save(state, "state.pt")
    return torch.load("state.pt")


def resumed(build, state):
    loader = build()
    loader.load_state_dict(stored(state))
    return loader


def run(loader, first_epoch, *, limit=None, done=0, tells=False):
    """Each step, with the state after it. The start and the end of an epoch are steps too."""
    for epoch in range(first_epoch, 3):
        if tells:
            loader.set_epoch(epoch)
            yield None, loader.state_dict(), 0
        batches = iter(loader)
        yield None, loader.state_dict(), done
        for batch in itertools.islice(batches, limit and limit - done):
            done += 1
            yield (epoch, described(batch), cases.noise()), loader.state_dict(), done
        if not limit:
            yield None, loader.state_dict(), done
        done = 0


def check_cuts(build, choose, **loop):
    seed_everything(1)
    first = build()
    unbroken = [(None, first.state_dict(), 0), *run(first, 0, **loop)]
    for cut in choose(len(unbroken)):
        seed_everything(2)
        _, state, done = unbroken[cut]
        again = run(
            resumed(build, state), state["epoch"], done=done * (not state["complete"]), **loop
        )
        rest = [step for step, *_ in unbroken[cut + 1 :] if step]
        assert (cut, [step for step, *_ in again if step]) == (cut, rest)


def builder(name, length, options):
    def build():
        dataset, own = LOADERS[name](length)
        return DataLoader(dataset, **options | own)

    return build


@pytest.mark.parametrize("name", LOADERS)
@pytest.mark.parametrize("length", [8, 9])
def test_every_cut_without_workers(name, length):
    check_cuts(builder(name, length, {"batch_size": 2}), range)


@pytest.mark.parametrize("name", LOADERS)
def test_every_cut_of_epochs_that_the_script_ends_early(name):
    check_cuts(builder(name, 40, {"batch_size": 2}), range, limit=3, tells=True)


@settings(max_examples=30)
@given(
    st.sampled_from(list(LOADERS)),
    st.sampled_from(WORKERS[1:]),
    st.integers(4, 20),
    st.integers(1, 4),
    st.booleans(),
    st.integers(0, 1000),
)
def test_any_cut_with_workers(name, workers, length, batch_size, drop_last, cut):
    options = workers | {"batch_size": batch_size}
    options["drop_last"] = drop_last and name not in ("arrays", "wrapped")
    length += 30 * name.endswith("Staying")  # which resumes only in epochs of several batches
    check_cuts(builder(name, length, options), lambda count: [cut % count])


@pytest.mark.parametrize("name", LOADERS)
def test_a_resumed_run_can_be_broken_again_and_again(name):
    for options in WORKERS[::2] if name.endswith("Resetting") else WORKERS[:1]:
        build = builder(name, 7, {"batch_size": 2} | options)
        seed_everything(1)
        state, seen = build().state_dict(), []
        unbroken = [step for step, *_ in run(build(), 0) if step]
        while state["epoch"] < 3:
            seed_everything(2)
            steps = run(resumed(build, state), state["epoch"])
            step, state, _ = next((one for one in steps if one[0]), (None, {"epoch": 3}, 0))
            seen += [step] * bool(step)
        assert (name, seen) == (name, unbroken)


@pytest.mark.parametrize("workers", WORKERS[::2])
@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("batches", [None, 0, 2])
def test_passes_that_depend_on_a_hidden_count_are_refused(workers, is_stream, batches):
    def build():
        if is_stream:
            return DataLoader(streamed(Counting)(40), 4, **workers)
        return DataLoader(range(40), 4, sampler=Counting(40), **workers)

    old = build()
    list(old), list(old)
    if batches is not None:
        list(itertools.islice(old, batches))
    with pytest.raises(ValueError, match=r"cannot resume: the \w+ .*gives other"):
        iter(resumed(build, old.state_dict()))


class Buffered(IterableDataset):
    def __init__(self, shuffles):
        self.shuffles = shuffles

    def __iter__(self):
        waiting = list(range(40))
        while waiting:
            drawn = random.randrange(len(waiting))
            yield waiting.pop(drawn if self.shuffles else 0), drawn


def test_a_stream_may_augment_with_the_loops_generator_but_not_shuffle_with_it():
    check_cuts(lambda: DataLoader(Buffered(False), 4), lambda count: [1, 2, 7])
    with pytest.raises(ValueError, match="the stream Buffered gives other batches"):
        check_cuts(lambda: DataLoader(Buffered(True), 4), lambda count: [7])


def test_a_stream_out_of_order_resumes_each_worker_where_it_stood():
    go = multiprocessing.Event()

    class Uneven(IterableDataset):
        def __iter__(self):
            worker = get_worker_info().id
            assert worker or go.wait(60)
            return iter(range(10 * worker, 10 * worker + 10))

    def build():
        return DataLoader(Uneven(), None, num_workers=2, in_order=False)

    batches = iter(old := build())
    seen = [next(batches) for _ in range(8)]
    go.set()
    assert sorted([*seen, *resumed(build, old.state_dict())]) == list(range(20))


@pytest.mark.parametrize("workers", WORKERS[::2])
@pytest.mark.parametrize("shuffles", [False, True])
def test_a_hugging_face_stream(workers, shuffles):
    import datasets

    reads = multiprocessing.Value("i", 0)

    def counted(row):
        with reads.get_lock():
            reads.value += 1
        return row

    def build():
        rows = datasets.Dataset.from_dict({"n": range(64)}).to_iterable_dataset(2).map(counted)
        return DataLoader(rows.shuffle(seed=0, buffer_size=8) if shuffles else rows, 4, **workers)

    check_cuts(build, lambda count: [9, 18])
    check_cuts(build, lambda count: [30], tells=True)
    batches = iter(old := build())
    list(itertools.islice(batches, 12))
    state, _ = old.state_dict(), list(batches)
    reads.value = 0
    assert (len(list(resumed(build, state))), reads.value) == (4, 64 if shuffles else 16)


def test_a_state_that_the_script_gave_its_hugging_face_stream_is_left_alone():
    import datasets

    rows = datasets.Dataset.from_dict({"n": range(6)}).to_iterable_dataset()
    list(itertools.islice(rows, 2))
    rows.load_state_dict(rows.state_dict())
    assert [row["n"] for row in DataLoader(rows, None)] == [2, 3, 4, 5]


def test_a_count_inside_a_wrapped_stream_is_not_missed():
    def build():
        return DataLoader(torch.utils.data.ChainDataset([streamed(Counting)(8)]), 4)

    list(old := build())
    state = old.state_dict()
    assert described(list(resumed(build, state))) == described(list(old))


def test_a_sampler_that_the_loop_steers_goes_on_from_its_own_state():
    class Steered(Resetting):
        SAVED, bias = ("position", "epoch", "bias"), 0

        def __iter__(self):
            return (index + self.bias for index in super().__iter__())

    def build():
        return DataLoader(range(1000), 2, sampler=Steered(30), num_workers=1)

    def steps(loader, batches, count):
        for batch in itertools.islice(batches, count):
            loader.sampler.bias = int(batch[0]) % 7
            yield batch.tolist()

    batches = iter(old := build())
    list(steps(old, batches, 5))
    new = resumed(build, old.state_dict())
    assert list(steps(new, iter(new), 99)) == list(steps(old, batches, 99))


def test_a_look_at_one_batch_costs_no_epoch_and_no_sample():
    def build():
        return DataLoader(range(40), 4, shuffle=True)

    next(iter(old := build()))
    batches = iter(old)
    next(batches), next(batches)
    state, rest = old.state_dict(), described(list(batches))
    assert (state["epoch"], old.state_dict()["epoch"]) == (0, 1)

    next(iter(new := resumed(build, state)))
    with pytest.raises(ValueError, match="a look at the data, or the end of the epoch"):
        iter(new)
    new.set_epoch(0)
    assert described(list(new)) == rest

    state, second_epoch = old.state_dict(), described(list(old))
    next(iter(new := resumed(build, state)))
    assert described(list(new)) == second_epoch


def test_resuming_reads_no_sample_twice_and_notices_another_loader():
    read = []
    first = DataLoader(range(40), 4, shuffle=True)
    done = torch.cat(list(itertools.islice(first, 6))).tolist()
    second = DataLoader(Indexed(lambda i: read.append(i) or i, 40), 4, shuffle=True)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert (len(list(second)), sorted(read + done)) == (4, list(range(40)))
    for other in (DataLoader(range(400), 4, shuffle=True), DataLoader(range(40), 5, shuffle=True)):
        other.load_state_dict(first.state_dict())
        with pytest.raises(ValueError, match="other indices"):
            iter(other)


def test_what_cannot_be_restored_is_named():
    class Lazy(Indexed):
        def __getitem__(self, index):
            return vars(self).setdefault("rng", np.random.default_rng(0)).random()

    stream = streamed(Resetting)
    for old, new, message in [
        (DataLoader(Lazy(None)), DataLoader(Lazy(None)), r"Lazy\.rng does not exist yet"),
        (DataLoader(stream(9), 2), DataLoader(stream(9), 3), "only in batches of 2"),
        (DataLoader(stream(9)), DataLoader(stream(9), num_workers=1), "only with its 0 workers"),
    ]:
        list(itertools.islice(old, 2))
        new.load_state_dict(old.state_dict())
        with pytest.raises(ValueError, match=message):
            iter(new)
    pipe = DataLoader(torch.utils.data.datapipes.iter.IterableWrapper(range(4)))
    with pytest.raises(ValueError, match="DataPipe"):
        pipe.load_state_dict(pipe.state_dict())


def test_the_scripts_own_set_epoch_holds_before_or_after_loading():
    def build():
        return DataLoader(range(12), 6, sampler=DistributedSampler(range(12), 1, 0))

    list(old := build())
    state = old.state_dict()
    old.sampler.set_epoch(1)
    before, after = build(), resumed(build, state)
    before.sampler.set_epoch(1), after.sampler.set_epoch(1)
    before.load_state_dict(state)
    assert described(list(before)) == described(list(after)) == described(list(old))


@pytest.mark.parametrize("name", resume_cases.RELEASED)
def test_a_state_of_format_1_resumes(name):
    saved = torch.load(io.BytesIO(lzma.decompress(RELEASED.read_bytes())))[name]
    state = saved["state"]
    loader = resumed(resume_cases.RELEASED[name], state)
    assert state["format_version"] == 1
    assert [x.tolist() for _ in range(state["epoch"], 3) for x in loader] == saved["rest"]


def test_the_states_of_format_2_resume_and_are_saved_again():
    packed = RELEASED.with_name("loader_states_2.pt.xz").read_bytes()
    released = torch.load(io.BytesIO(lzma.decompress(packed)))
    assert released.keys() == resume_cases.RELEASED_2.keys()
    for name, build in resume_cases.RELEASED_2.items():
        for state, rest in released[name]:
            (loader := build()).load_state_dict(state)
            again = loader.state_dict()
            assert (state["format_version"], again["format_version"]) == (2, 3)
            loader = resumed(build, again)
            batches = [resume_cases.listed(x) for _ in range(state["epoch"], 3) for x in loader]
            assert (name, batches) == (name, rest)
