"""The kit's DataLoader gives what torch's gives, and its further options keep their promises."""

import itertools
import math
import multiprocessing
import os
import pickle
import threading

import loader_cases as cases
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from loader_cases import Indexed, Stream, Together, described, large, seed_everything
from torch.utils.data import DataLoader as TorchLoader
from torch.utils.data import Subset, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map

from loaderbench.kit import DataLoader
from loaderbench.kit.loading import auto, passes, pinning, stacking, starting

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def small_arrays_count_as_large(monkeypatch):
    """So that small samples take the path of large ones. Forked workers inherit it."""
    monkeypatch.setattr(stacking, "LEAST_ROW_BYTES", 4 * cases.LARGE)
    monkeypatch.setattr(stacking, "LEAST_LOCAL_BYTES", 0)


@st.composite
def loaders(draw, samples=cases.STACKABLE):
    """A function that builds the same loader of either class."""
    collate_fn = draw(st.sampled_from([None, None, cases.shifted, cases.unchanged]))
    make = draw(st.sampled_from(samples + cases.UNSTACKABLE * (collate_fn is cases.unchanged)))
    kind = draw(st.sampled_from([Indexed, Together, Stream, Subset]))
    length, size = draw(st.integers(1, 20)), draw(st.integers(1, 5))
    order = draw(st.sampled_from(cases.ORDERS))
    if kind is Stream:
        order = draw(st.sampled_from([cases.ORDERS[0], None, False]))
    options = {"num_workers": draw(st.sampled_from([2, 0, 1, 3]))}
    if options["num_workers"]:
        options["persistent_workers"] = draw(st.booleans())
        options["prefetch_factor"] = draw(st.integers(1, 3))
        options["worker_init_fn"] = draw(st.sampled_from([None, cases.reseed_numpy]))

    def build(loader_class):
        data = Subset(Indexed(make), range(length)) if kind is Subset else kind(make, length)
        if order:
            chosen = order(length, size)
        else:
            chosen = {"batch_size": None} if order is None else {"batch_size": 2, "drop_last": True}
        unbatched = chosen.get("batch_size", 1) is None
        return loader_class(data, collate_fn=None if unbatched else collate_fn, **chosen, **options)

    return build


@settings(max_examples=16)
@given(loaders(), st.sampled_from([None, 1, 3]))
def test_every_batch_is_torchs(build, leave_after):
    """Batches are compared only at the end, so one that was overwritten would differ."""

    def three_epochs(kind):
        seed_everything(1)
        one, seen = build(kind), []
        # How far such workers read ahead depends on timing, so torch does not repeat itself.
        races = isinstance(one.dataset, Stream) and one.persistent_workers and one.num_workers > 1
        for epoch, most in enumerate([None, None if races else leave_after, None]):
            batches = cases.batches_and_errors(cases.begin_epoch(one, epoch))
            for number, batch in enumerate(itertools.islice(batches, most)):
                seen += [batch if number % 3 == 0 else described(batch), cases.noise()]
        return described(seen)

    assert three_epochs(DataLoader) == three_epochs(TorchLoader)


@settings(max_examples=12)
@given(loaders(cases.STACKABLE[:-1]), st.integers(0, 40))
def test_a_resumed_run_equals_an_unbroken_one(build, cut):
    def run(one, first_epoch):
        for epoch in range(first_epoch, 3):
            for batch in cases.begin_epoch(one, epoch):
                yield (epoch, described(batch), cases.noise()), one.state_dict()

    seed_everything(1)
    unbroken = list(run(build(DataLoader), 0))
    if not unbroken:
        return
    cut %= len(unbroken)
    torch.save(unbroken[cut][1], "state.pt")
    seed_everything(2)
    state, resumed = torch.load("state.pt"), build(DataLoader)
    resumed.load_state_dict(state)
    rest = [step for step, _ in run(resumed, state["epoch"])]
    assert rest == [step for step, _ in unbroken[cut + 1 :]]


def filled(index):
    return torch.full((cases.LARGE,), float(index))


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "use_threads": True}]
)
def test_memory_is_reused_but_not_while_any_view_is_kept(options):
    views = [lambda x: x, lambda x: x[:, 5:6], lambda x: x.numpy()[:, ::2], torch.Tensor.detach_]
    kept, addresses = {}, set()
    for number, x in enumerate(DataLoader(Indexed(filled, 160), 2, **options)):
        addresses.add(x.data_ptr())
        if number % 10 == 0:
            kept[number] = views[number // 10 % 4](x)
    for number, view in kept.items():
        assert ([2 * number, 2 * number + 1] == np.asarray(view).T).all()
    assert len(addresses) <= len(kept) + 10


def test_a_batch_that_a_forked_child_holds_never_changes():
    context = multiprocessing.get_context("fork")
    batches, finished = iter(DataLoader(Indexed(filled, 40), num_workers=1)), context.Event()
    held = [next(batches)]
    child = context.Process(target=lambda: (finished.wait(), os._exit(int(held[0].numpy().any()))))
    child.start()
    held.clear()
    assert sum(1 for _ in batches) == 39
    finished.set()
    child.join()
    assert child.exitcode == 0


def test_kept_batches_take_no_descriptors_and_huge_index_lists_do_not_block():
    before = len(os.listdir("/dev/fd"))
    kept = list(DataLoader(Indexed(filled, 100), num_workers=1))
    assert (len(kept), len(os.listdir("/dev/fd")) <= before + 2) == (100, True)
    huge = DataLoader(range(600_000), 100_000, num_workers=1, collate_fn=sum, prefetch_factor=4)
    assert sum(huge) == sum(range(600_000))


def test_an_earlier_iterator_of_persistent_workers_follows_the_latest_epoch():
    one = DataLoader(range(4), None, num_workers=1, persistent_workers=True)
    earlier = iter(one)
    assert [next(earlier), next(iter(one)), next(iter(one)), *earlier] == [0, 0, 0, 1, 2, 3]


def test_a_replaced_tensor_collate_is_obeyed_and_arrays_arrive_writable(monkeypatch):
    monkeypatch.setitem(default_collate_fn_map, torch.Tensor, lambda rows, **_: torch.cat(rows))
    for workers in (0, 1):
        (x,) = DataLoader(Indexed(filled, 2), 2, num_workers=workers)
        assert torch.equal(x, torch.cat([filled(0), filled(1)]))
    frozen = [np.frombuffer(bytes(100_000))]
    ((array,),) = DataLoader(frozen, num_workers=1, collate_fn=list)
    assert array.flags.writeable


class Fussy(Exception):
    def __init__(self, code, *, lock):
        super().__init__(f"code {code}")
        self.code, self.lock = code, lock


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    "error", [KeyError("k"), FileNotFoundError(2, "gone", "a.jpg"), Fussy(7, lock=threading.Lock())]
)
def test_an_error_keeps_its_type_and_gains_the_index(error, workers):
    def read(index):
        if index == 9:
            raise error
        return index

    batches = iter(DataLoader(Indexed(read), 4, num_workers=workers))
    assert [len(next(batches)) for _ in range(2)] == [4, 4]
    with pytest.raises(type(error), match="sample 9") as caught:
        next(batches)
    assert (caught.value.sample_index, next(batches).tolist()) == (9, [12, 13, 14, 15])
    for name in ("code", "errno"):
        assert getattr(caught.value, name, None) == getattr(error, name, None)


@pytest.mark.parametrize("kind", [Indexed, Together])
@pytest.mark.parametrize("workers", [0, 2])
def test_bad_samples_are_skipped_up_to_a_limit(kind, workers):
    data = kind(lambda i: filled(i) * (1 // (i not in (0, 3, 4, 5, 7))), 9)
    one = DataLoader(data, 3, num_workers=workers, skip_errors=5)
    for _ in range(2):
        assert [sorted(x[:, -1].tolist()) for x in one] == [[1, 2], [6, 8]]
        assert [index for index, _ in one.skipped] == [0, 3, 4, 5, 7]
    with pytest.raises(RuntimeError, match=r"skip_errors=4.*sample 7: ZeroDivisionError"):
        list(DataLoader(data, 3, num_workers=workers, skip_errors=4))


def test_seeding_by_sample_does_not_depend_on_the_workers():
    def draws(index):
        return torch.tensor([torch.rand(1).item(), np.random.rand(), cases.random.random()])

    def two_epochs(**options):
        seed_everything(0)
        one = DataLoader(Indexed(draws, 12), 2, shuffle=True, sample_seed=3, **options)
        return torch.cat([*one, *one]).flatten().tolist()

    alone = two_epochs()
    assert len(set(alone)) == len(alone)
    assert alone == two_epochs(num_workers=3) == two_epochs(num_workers=2, lookahead=4)


@pytest.mark.parametrize("option", [{"lookahead": 30}, {"in_order": False}])
def test_others_go_on_while_one_sample_is_slow(option):
    """The first sample ends only once the last has been read."""
    last_read = multiprocessing.Event()

    def read(index):
        if index == 29:
            last_read.set()
        return index if index or last_read.wait(60) else -1

    got = list(DataLoader(Indexed(read, 30), None, num_workers=2, **option))
    assert (got if "lookahead" in option else sorted(got)) == list(range(30))


def test_a_timeout_and_a_fault_in_the_worker_init_fn_are_raised():
    go = multiprocessing.Event()
    batches = iter(DataLoader(Indexed(lambda i: go.wait()), num_workers=1, timeout=0.05))
    with pytest.raises(RuntimeError, match="timed out"):
        next(batches)
    go.set()
    with pytest.raises(ZeroDivisionError):
        list(DataLoader(range(4), num_workers=1, worker_init_fn=lambda worker: 1 / worker))


def test_auto_times_samples_in_a_worker_and_respects_limits(tmp_path, monkeypatch):
    def slow(index):
        assert get_worker_info()
        threading.Event().wait(0.002)

    before = torch.get_rng_state()
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(24), raising=False)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/cpu.max").write_text("max 100000\n")
    (tmp_path / "job/cpu.max").write_text("1650000 100000\n")
    (tmp_path / "own").write_text("0::/job/step\n")
    quota = auto.cpu_quota(tmp_path, tmp_path / "own")
    monkeypatch.setattr(auto, "cpu_quota", lambda: quota)
    assert (quota, DataLoader(Indexed(slow), 8, num_workers="auto").num_workers) == (16.5, 3)
    assert [auto.workers_for(cost, 64) for cost in (1e-4, 1e-3, math.inf)] == [0, 4, 16]
    monkeypatch.setattr(auto, "CHEAP_BATCH_S", 60)
    none = DataLoader(range(4), 4, num_workers="auto", persistent_workers=True, prefetch_factor=3)
    assert (none.num_workers, torch.equal(before, torch.get_rng_state())) == (0, True)


@pytest.mark.parametrize("workers", [0, 2])
def test_every_batch_goes_through_pinning(workers, monkeypatch):
    """With a copy in place of the pinning itself, which needs a GPU."""
    threads, children = threading.active_count(), set(multiprocessing.active_children())
    for module in (passes, starting):
        monkeypatch.setattr(module, "can_pin", lambda: True)
    monkeypatch.setattr(pinning, "pin_memory", torch.neg)
    one = DataLoader(Indexed(filled), num_workers=workers, pin_memory=True)
    assert [int(x[0, 0]) for x in one] == [-index for index in range(32)]
    next(iter(one))
    assert threading.active_count() <= threads
    assert set(multiprocessing.active_children()) <= children


def test_the_pinning_thread_uses_one_core_and_leaves_other_threads_alone(monkeypatch):
    monkeypatch.setattr(starting, "can_pin", lambda: True)
    monkeypatch.setattr(pinning, "pin_memory", lambda batch: torch.get_num_threads())
    usual, later = torch.get_num_threads(), []
    torch.set_num_threads(3)
    try:
        assert list(DataLoader(range(2), num_workers=1, pin_memory=True)) == [1, 1]
        (thread := threading.Thread(target=lambda: later.append(torch.get_num_threads()))).start()
        thread.join()
        assert (torch.get_num_threads(), later) == (3, [3])
    finally:
        torch.set_num_threads(usual)


def test_the_profiler_sees_each_next_as_it_sees_torchs():
    def events(kind):
        with torch.autograd.profiler.profile() as profile:
            list(kind(range(3)))
        return sum(one.name.startswith("enumerate(DataLoader)#") for one in profile.function_events)

    assert events(DataLoader) == events(TorchLoader) == 4


@pytest.mark.parametrize("through_sampler", [False, True])
def test_sample_seed_follows_the_epoch_in_a_new_loader_too(through_sampler):
    def build():
        sampler = torch.utils.data.DistributedSampler(range(2), 1, 0, shuffle=False)
        return DataLoader(Indexed(lambda i: cases.noise(), 2), sampler=sampler, sample_seed=0)

    def epoch(loader, number):
        (loader.sampler if through_sampler else loader).set_epoch(number)
        if not through_sampler:
            next(iter(loader))
        return tuple(torch.cat(list(loader)).tolist())

    one = build()
    kept = [epoch(one, number) for number in range(3)]
    assert (len(set(kept)), kept) == (3, [epoch(build(), number) for number in range(3)])


@pytest.mark.parametrize("order", cases.ORDERS)
def test_it_is_rebuilt_from_torchs_and_pickles_when_used(order):
    def epoch(convert):
        seed_everything(0)
        one = convert(TorchLoader(Indexed(large, 8), **order(8, 3)))
        return one, described(list(one))

    ours, batches = epoch(DataLoader.from_torch)
    assert (isinstance(ours, TorchLoader), batches) == (True, epoch(cases.unchanged)[1])
    if ours.generator is None and getattr(ours.sampler, "generator", None) is None:
        assert len(list(pickle.loads(pickle.dumps(ours)))) == len(ours)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (range(4), {"num_workers": "many"}, 'or "auto"'),
        (range(4), {"skip_errors": True}, "whole number"),
        (range(4), {"use_threads": True, "sample_seed": 0}, "threads share"),
        (Stream(int, 4), {"num_workers": "auto"}, "takes indices"),
        (range(4), {"persistent_workers": True}, "needs num_workers"),
    ],
)
def test_options_that_cannot_work_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        DataLoader(data, **options)
