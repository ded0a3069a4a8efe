"""The output check, fed with loaders that are wrong in one way each."""

import tracemalloc

import cv2
import numpy as np
import pytest
import torch
from support import build, consume

from loaderbench import workloads
from loaderbench.check import rules
from loaderbench.contract import Epochs
from loaderbench.kit.images import MEAN, STD
from loaderbench.trial import check, device_check
from loaderbench.trial.check import Wrong
from loaderbench.workloads import cache
from loaderbench.workloads.base import Manifest, Tolerance

MEAN, STD = (torch.tensor(values).view(3, 1, 1) for values in (MEAN, STD))


def spoiled(workload, strategy, spoil, epochs=(False, True), on_device=False):
    folder = cache.generated(workloads.get(workload), "small" * (workload == "images"), 32)
    loader, checker = build(workload, strategy, folder)
    checker.compares_on_device = on_device
    consume(Epochs(lambda: iter(spoil(list(loader), folder))), checker, epochs)
    return checker


def each(change):
    return lambda batches, _: [change(*batch) for batch in batches]


def one_value_off(x, label, index):
    x[index == 5, 3, 1, 1] += 1
    return x, label, index


def reused_buffer(batches, _):
    """Each batch is overwritten by the next before it is read."""
    later = batches[1:] + batches[-1:]
    return [(b[0], a[1], a[2]) for a, b in zip(batches, later, strict=True)]


def sorted_order(batches, _):
    x, label, index = (torch.cat(parts) for parts in zip(*batches, strict=True))
    return zip(*(part[index.argsort()].split(4) for part in (x, label, index)), strict=True)


FAULTS = {
    "4 samples of the workload missing: sample": lambda batches, _: batches[:-1],
    "32 samples of the workload missing": lambda batches, _: [],
    "some are duplicated": lambda batches, _: batches + batches[:1],
    "4 samples .* missing.*4 samples repeated": lambda batches, _: batches[:-1] + batches[:1],
    "1 mislabelled, such as sample 9": each(lambda x, y, i: (x, y + (i == 9), i)),
    "sample 5: values differ": each(one_value_off),
    "values differ": reused_buffer,
    "by inf": each(lambda x, y, i: (x * torch.nan, y, i)),
    "torch.float64, not a float32": each(lambda x, y, i: (x.double(), y, i)),
    "has shape": each(lambda x, y, i: (x.flatten(1), y, i)),
    "label is not an int64": each(lambda x, y, i: (x, y.float(), i)),
    "index lies outside": each(lambda x, y, i: (x, y, i - 32)),
    "the same in every epoch": sorted_order,
    "batches are smaller": lambda bs, _: [[p[n : n + 2] for p in b] for b in bs for n in (0, 2)],
    "a batch of 32": lambda bs, _: [[torch.cat(parts) for parts in zip(*bs, strict=True)]],
}


@pytest.mark.parametrize("message", FAULTS)
def test_fault_is_caught(message):
    with pytest.raises(Wrong, match=message):
        spoiled("metadata", "list", FAULTS[message])


def test_batches_of_one_class_are_wrong_as_in_a_users_loader():
    def by_class(batches):
        x, label, index = (torch.cat(parts) for parts in zip(*batches, strict=True))
        order = label.argsort(stable=True)
        return zip(*(part[order].split(4) for part in (x, label, index)), strict=True)

    loader, checker = build("metadata", "list", cache.generated(workloads.get("metadata"), "", 256))
    with pytest.raises(Wrong, match="its batches are far less mixed"):
        consume(Epochs(lambda: by_class(list(loader))), checker)


@pytest.mark.parametrize(("count", "size", "classes"), [(16, 2, 2), (32, 4, 10), (32, 8, 10)])
def test_a_few_shuffled_batches_are_never_called_less_mixed(count, size, classes):
    rng, labels = np.random.default_rng(0), np.arange(count) % classes
    for _ in range(2000):
        sides = (rng.permutation(labels).reshape(-1, size).tolist() for _ in range(2))
        assert not rules.mixing_fault(*sides, "label", "it")


def test_unspoiled_loader_passes():
    checker = spoiled("metadata", "list", lambda batches, _: batches)
    assert checker.mean_error == 0
    assert 0.5 < checker.shuffle < 1.5


@pytest.mark.parametrize("thorough", [False, True])
def test_colour_swap_is_caught_in_timed_and_checked_epochs(thorough):
    swap = each(lambda x, y, i: (((x * STD + MEAN).flip(1) - MEAN) / STD, y, i))
    with pytest.raises(Wrong, match=r"\.jpg: values differ"):
        spoiled("images", "pillow", swap, [thorough])


def test_overwritten_buffer_is_caught_at_full_speed():
    with pytest.raises(Wrong, match="values differ"):
        spoiled("arrays", "np-load", reused_buffer, [False])


def test_resizing_without_antialiasing_is_other_work():
    def linear(batches, folder):
        paths = Manifest.load(folder).paths
        for _, label, index in batches:
            small = [cv2.resize(cv2.imread(str(folder / paths[i])), (224, 224)) for i in index]
            x = torch.from_numpy(np.stack(small)).flip(3).permute(0, 3, 1, 2) / 255
            yield (x - MEAN) / STD, label, index

    with pytest.raises(Wrong, match="allowed: 2"):
        spoiled("images", "pillow", linear, [True])


@pytest.mark.parametrize("message", ["sample 5: values differ", "by inf", "index lies outside"])
def test_the_devices_comparison_catches_faults_on_a_cpu_too(message):
    with pytest.raises(Wrong, match=message):
        spoiled("metadata", "list", FAULTS[message], [True], on_device=True)


def test_the_devices_comparison_gives_the_hosts_errors(monkeypatch):
    monkeypatch.setattr(device_check, "CHUNK_VALUES", 3 * 3 * 224 * 224)
    shifted = each(lambda x, y, i: (x + i.view(-1, 1, 1, 1) / 2000, y, i))
    host, device = (spoiled("images", "pillow", shifted, [True], on) for on in (False, True))
    assert device.mean_error == pytest.approx(host.mean_error, rel=1e-4)
    assert host.mean_error > 0.3


def test_the_devices_comparison_of_values_that_are_not_finite():
    nan, inf = np.nan, np.inf
    want = np.array([[nan], [inf], [1000], [nan], [1], [inf], [inf], [1000]], np.float16)
    got = torch.tensor([[nan], [inf], [1000.5], [1], [nan], [1], [-inf], [1002]])
    errors = device_check.mean_errors(got, want, np.arange(8), Tolerance(relative=1e-3))
    assert errors.tolist() == [0, 0, 0, inf, inf, inf, inf, 2]


def test_judging_a_chunk_copies_no_other_samples_probes(monkeypatch):
    """It is on the clock, so a cost that grew with the items would lower the fastest figures."""
    monkeypatch.setattr(check, "CHUNK_VALUES", 256)
    folder = cache.generated(workloads.get("arrays"), "", 32)
    loader, checker = build("arrays", "np-load-torch", folder)
    for batch in loader:
        checker.take(batch, thorough=False)
    tracemalloc.start()
    checker.end_epoch(thorough=False)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < np.load(folder / "probes.npy").nbytes
