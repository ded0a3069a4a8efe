"""What arrives from the kit's workers, whatever the Dataset returns and the loop does with it."""

import gc
import warnings

import loader_cases as cases
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from loader_cases import LARGE, Indexed
from torch.utils.data import DataLoader as TorchLoader
from torch.utils.data import IterableDataset

from loaderbench.kit import DataLoader
from loaderbench.kit.loading import transport, views

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def shared_after(view):
    def keep(x):
        kept = view(x)
        x.share_memory_()  # as putting it in a queue does
        return kept

    return keep


USES = [
    shared_after(torch.Tensor.numpy),
    shared_after(lambda x: np.asarray(x[:, ::2])),
    shared_after(np.from_dlpack),
    shared_after(lambda x: x.T.T),
    lambda x: (x.numpy(), x.set_())[0],
    lambda x: torch.empty(0).set_(x.untyped_storage()).view(x.shape),
]


@pytest.mark.parametrize("size", [100, LARGE])
def test_what_is_kept_of_a_batch_outlasts_its_tensor_and_its_loader(size):
    loader = DataLoader(Indexed(lambda i: torch.full((size,), float(i)), 120), 2, num_workers=2)
    kept = [USES[number % len(USES)](x) for number, x in enumerate(loader)]
    del loader
    gc.collect()
    for number, view in enumerate(kept):
        assert ([2 * number, 2 * number + 1] == np.asarray(view).T).all()


VIEWS = [
    lambda x: x,
    lambda x: x[:, :-1],
    lambda x: x[:, 1:],
    lambda x: x[1],
    lambda x: x[::2, 1::2],
    lambda x: x.T,
    lambda x: x[:, :1].expand(5, -1, 7),
    lambda x: x.unfold(1, 4, 1),
    lambda x: x.view(torch.uint8)[:, 3:],
    lambda x: x[2, 3],
    lambda x: x[:0],
]


def layout(tensors):
    storages = [one.untyped_storage().data_ptr() for one in tensors if one.numel()]
    return (
        [(cases.described(one), one.stride()) for one in tensors],
        [storages.index(storage) for storage in storages],
    )


@settings(max_examples=12)
@given(st.lists(st.sampled_from(VIEWS), min_size=1, max_size=5), st.sampled_from([8, LARGE]))
def test_strides_and_shared_storage_arrive_as_in_torch(chosen, columns):
    def read(index):
        x = torch.arange(4.0 * columns).view(4, columns) + index
        return [x, *(view(x) for view in chosen)]

    def arrived(kind):
        return [layout(batch) for batch in kind(Indexed(read, 2), None, num_workers=1)]

    assert arrived(DataLoader) == arrived(TorchLoader)


@given(st.lists(st.sampled_from(VIEWS), min_size=1, max_size=4), st.sampled_from([1, 30, 4000]))
def test_views_of_a_large_storage_keep_their_values_and_leave_the_rest_behind(chosen, step):
    whole = torch.arange(2.0**20).view(4, -1)
    part = whole[:, 5 : 5 + 8 * step]
    tensors = [view(part) for view in chosen] + [whole[:, 7::step][:, :8], whole[3, 11:20]]
    stretches, layouts = views.taken_apart(tensors, {})
    arrived = views.put_together([bytearray(one) for one in stretches], layouts)
    assert cases.described(arrived) == cases.described(tensors)
    used = sum(one.numel() * one.element_size() for one in tensors)
    assert sum(map(len, stretches)) <= views.MOST_GAPS * used + 6 * views.LEAST_BYTES


def test_an_expanded_mask_is_not_written_out():
    mask = torch.ones(1, 1, 512, 512, dtype=torch.bool).expand(8, 16, -1, -1)
    [arrived] = DataLoader([mask], None, num_workers=1)
    assert (arrived.shape, arrived.untyped_storage().nbytes()) == (mask.shape, 512 * 512)


@pytest.mark.parametrize("batch_size", [1, 600])
def test_kept_arrays_do_not_use_up_the_mappings_of_a_process(batch_size, monkeypatch):
    monkeypatch.setattr(transport, "MOST_MAPPINGS", len(transport._mappings) + 50)
    before = len(transport._mappings)
    data = Indexed(lambda index: np.full(LARGE, index, np.float32), 600)
    loader = DataLoader(data, batch_size, num_workers=1, collate_fn=list)
    kept = [row for batch in loader for row in batch]
    assert [int(row[-1]) for row in kept] == list(range(600))
    assert len(transport._mappings) - before <= 50


@pytest.mark.parametrize("size", [4, 70_000])
@pytest.mark.parametrize(
    "build",
    [
        lambda x, y, words, same: (x, y, words),
        lambda x, y, words, same: same.update(x=x, y=torch.from_numpy(y), i=int(y[0])) or same,
        lambda x, y, words, same: (x, cases.collections.OrderedDict(y=y)),
    ],
)
def test_a_dataset_that_reuses_its_buffers_never_gives_a_mixed_sample(size, build):
    x, y, words, same = np.zeros(size, "f4"), np.zeros(1, "i8"), [0] * 100, {}

    def read(index):
        x[:], y[:], words[:] = index, index, [index] * 100
        return build(x, y, words, same)

    def rows(value):
        if isinstance(value, torch.Tensor):
            return {tuple(value.reshape(4, -1)[:, 0].long().tolist())}
        return set().union(*map(rows, value.values() if isinstance(value, dict) else value))

    [batch] = DataLoader(Indexed(read, 4), 4, num_workers=1)
    [theirs] = TorchLoader(Indexed(read, 4), 4, num_workers=1)
    assert rows(batch) in ({(0, 1, 2, 3)}, rows(theirs))


def test_a_stream_that_is_longer_than_its_len_is_warned_of():
    class Unsharded(IterableDataset):
        def __len__(self):
            return 4

        def __iter__(self):
            return iter(range(4))

    def warned(kind, workers):
        loader = kind(Unsharded(), num_workers=workers)
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            assert (len(loader), len(list(loader))) == (4, 4 * workers)
        return sum("Length of IterableDataset" in str(one.message) for one in seen)

    assert [warned(DataLoader, 1), warned(DataLoader, 2)] == [0, warned(TorchLoader, 2)] == [0, 4]
