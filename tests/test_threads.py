"""The kit's ThreadLoader, against torch's DataLoader."""

import collections
import multiprocessing
import pickle
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader, DistributedSampler, WeightedRandomSampler

from loaderbench.kit.threads import SampleError, ThreadLoader

Pair = collections.namedtuple("Pair", "x y")
SAMPLES = [
    lambda i: torch.full((2, 3), i / 7),
    lambda i: (np.full(4, i, np.uint8), i),
    lambda i: {"x": [torch.tensor(i), i / 2], "flag": i % 2 == 0, "none": torch.empty(0)},
    lambda i: Pair(torch.full((2,), i, dtype=torch.float16), np.int32(i)),
]
ORDERS = [
    lambda n, size: {"batch_size": size},
    lambda n, size: {"batch_size": size, "shuffle": True},
    lambda n, size: {"batch_size": size, "shuffle": True, "drop_last": True},
    lambda n, size: {"batch_size": size, "sampler": WeightedRandomSampler([1] * n, 9)},
    lambda n, size: {"batch_size": size, "sampler": DistributedSampler(range(n), 2, 1)},
    lambda n, size: {"batch_sampler": [list(range(min(n, k))) for k in (1, size, 2)]},
]


class Samples:
    def __init__(self, make, length=64):
        self.make, self.length = make, length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.make(index)


@given(
    st.sampled_from(SAMPLES),
    st.sampled_from(ORDERS),
    st.integers(1, 30),
    st.integers(1, 8),
    st.integers(1, 4),
    st.integers(1, 3),
)
def test_it_gives_the_batches_of_a_dataloader(make, order, length, size, threads, prefetch):
    """All batches are kept until the end, so one that was overwritten would differ."""

    def three_epochs(kind, **options):
        torch.manual_seed(length)
        loader = kind(Samples(make, length), **order(length, size), **options)
        return len(loader), [batch for _ in range(3) for batch in loader]

    expected = three_epochs(DataLoader)
    got = three_epochs(ThreadLoader, threads=threads, prefetch=prefetch)
    torch.testing.assert_close(got, expected, rtol=0, atol=0)
    assert list(map(type, got[1])) == list(map(type, expected[1]))


class Direct(Samples):
    example = np.empty(1000, np.int64)

    def read_into(self, index, out):
        time.sleep(index % 3 / 1000)  # so that samples finish out of order
        out[...] = index


@pytest.mark.parametrize(
    "keep",
    [lambda x: x, lambda x: x[:, 5:6], lambda x: x.numpy()[:, ::2], lambda x: x.detach().T.T],
)
def test_buffers_are_reused_but_not_while_any_view_is_kept(keep):
    kept, addresses = {}, set()
    for number, x in enumerate(ThreadLoader(Direct(None), 2, threads=3)):
        addresses.add(x.data_ptr())
        if number % 8 == 0:
            kept[number] = keep(x)
    for number, view in kept.items():
        assert ([2 * number, 2 * number + 1] == np.asarray(view).T).all()
    assert len(addresses) <= len(kept) + 5


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: np.ones(1, np.int64), r"shape \(1,\) where the first has \(3,\)"),
        (lambda: np.full(3, 0.5), "Cannot cast"),
        (lambda: sys.exit(3), "SystemExit"),
    ],
)
def test_an_error_names_its_sample_and_comes_when_its_batch_is_due(odd, message):
    before = threading.active_count()
    dataset = Samples(lambda i: odd() if i in (9, 10) else np.ones(3, np.int64))
    batches = iter(ThreadLoader(dataset, 4, threads=3))
    assert [len(next(batches)) for _ in range(2)] == [4, 4]
    with pytest.raises(SampleError, match=f"sample 9: .*{message}") as caught:
        next(batches)
    assert (caught.value.index, threading.active_count()) == (9, before)


def test_what_no_buffer_can_hold_is_refused():
    with pytest.raises(SampleError, match=r"sample 0: .*str"):
        next(iter(ThreadLoader(Samples(lambda i: (i, "caption")))))


def test_leaving_early_stops_the_threads():
    before, read = threading.active_count(), []
    loader = ThreadLoader(Samples(lambda i: read.append(i) or i, 10_000), 4, threads=4)
    for _ in loader:
        assert threading.active_count() == before + 4
        break
    assert threading.active_count() == before
    assert len(read) <= 1 + 3 * 4
    assert next(iter(loader)).tolist() == [0, 1, 2, 3]


def test_its_threads_start_no_teams_and_a_held_iterator_does_not_spoil_the_exit():
    script = """
import threading, torch
from loaderbench.kit.threads import ThreadLoader
class Counts:
    example = 0
    def __len__(self): return 10**6
    def read_into(self, index, out):
        torch.ones(200, 200) @ torch.ones(200, 200)
        out[...] = torch.get_num_threads()
torch.set_num_threads(4)
held = iter(ThreadLoader(Counts(), 32, threads=3, prefetch=50))
print(next(held).unique().tolist(), torch.get_num_threads())
later = threading.Thread(target=lambda: print(torch.get_num_threads()))
later.start(); later.join()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr, done.returncode) == ("[1] 4\n4\n", "", 0)


class Forwarding:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def __len__(self):
        return 3

    def __getitem__(self, index):
        return self.inner[index + 7]


class Borrowing(Forwarding):
    def __init__(self, inner):
        self.inner, self.read_into = inner, inner.read_into


class Overriding(Direct):
    def __getitem__(self, index):
        return index + 7


@pytest.mark.parametrize(
    "dataset", [Forwarding(Direct(int)), Borrowing(Direct(int)), Overriding(0)]
)
def test_read_into_never_goes_round_a_getitem(dataset):
    assert next(iter(ThreadLoader(dataset, 3))).tolist() == [7, 8, 9]


def test_a_used_loader_pickles_and_takes_a_new_shape_in_the_next_epoch():
    data = [torch.ones(4)] * 4
    loader = ThreadLoader(data, 2)
    assert [x.shape for x in loader] == [(2, 4)] * 2
    data[:] = [torch.ones(8, dtype=torch.int8)] * 4
    for one in (loader, pickle.loads(pickle.dumps(loader))):
        assert [(x.shape, x.dtype) for x in one] == [((2, 8), torch.int8)] * 2


@pytest.mark.parametrize("cause", [ValueError("x"), ValueError(threading.Lock())])
def test_a_sample_error_pickles(cause):
    error = SampleError(3, cause)
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), copy.index, str(copy)) == (SampleError, 3, str(error))
    assert repr(cause) in repr(copy.__cause__)


def test_the_documented_way_to_repeat_order_and_augmentation():
    def augmented(index):
        torch.rand(1)  # a draw from the global generator, which the order must not depend on
        return torch.rand(1, generator=torch.Generator().manual_seed(index))

    def epochs(kind, **options):
        seeded = torch.Generator().manual_seed(1)
        loader = kind(Samples(augmented), 4, shuffle=True, generator=seeded, **options)
        return [torch.cat(list(loader)).tolist() for _ in range(3)]

    assert epochs(ThreadLoader, threads=4) == epochs(DataLoader)


def test_dropping_a_batch_runs_no_python_code_that_could_swallow_ctrl_c():
    batches, calls = iter(ThreadLoader(Direct(None), 2)), []
    kept = [next(batches) for _ in range(8)]
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code))
    kept.clear()
    sys.setprofile(None)
    assert calls == []


def test_a_forked_child_is_told_to_begin_its_own_epoch():
    loader = ThreadLoader(range(80), 8, threads=2)
    batches = iter(loader)
    next(batches)

    def child():
        with pytest.raises(RuntimeError, match="forked child"):
            next(batches)
        assert len(list(loader)) == 10

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert (process.exitcode, len(list(batches))) == (0, 9)


def test_getitems_is_used_as_torch_uses_it():
    class Together(Direct):
        def __getitems__(self, indices):
            return [10 * index for index in reversed(indices)]

    ours, theirs = (next(iter(kind(Together(0), 3))) for kind in (ThreadLoader, DataLoader))
    assert ours.tolist() == theirs.tolist() == [20, 10, 0]


@pytest.mark.parametrize("has_generator", [False, True])
def test_zipped_loaders_give_torchs_orders(has_generator):
    def epochs(kind):
        torch.manual_seed(0)
        options = {"shuffle": True, "generator": torch.Generator() if has_generator else None}
        pair = [kind(torch.arange(length), 4, **options) for length in (12, 16)]
        return [torch.cat(both).tolist() for _ in range(2) for both in zip(*pair, strict=False)]

    assert epochs(ThreadLoader) == epochs(DataLoader)


@pytest.mark.parametrize("batch_size", [1, 4])
def test_a_dataset_that_reuses_its_buffer_needs_a_single_thread(batch_size):
    buffer = np.zeros(3)
    data = Samples(lambda index: buffer.fill(index) or buffer, 8)
    assert torch.cat(list(ThreadLoader(data, batch_size, threads=1)))[:, 0].tolist() == [*range(8)]
    with pytest.raises(RuntimeError, match="writes each sample over"):
        list(ThreadLoader(data, batch_size, threads=2))
