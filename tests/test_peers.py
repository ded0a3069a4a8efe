"""The other loaders get what ours get, and a missing library is never charged to a file."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import build, lacks_ffmpeg

from loaderbench import workloads
from loaderbench.kit import MissingLibrary, reading
from loaderbench.suite import catalog
from loaderbench.trial.outcome import outcome_of
from loaderbench.workloads import cache


def needs(workload, name):
    strategy = catalog.strategies(workload)[name]
    if reason := strategy.missing() or lacks_ffmpeg(strategy):
        pytest.skip(reason)


@pytest.fixture(autouse=True)
def torch_keeps_its_threads():
    usual = torch.get_num_threads()
    yield
    torch.set_num_threads(usual)


@pytest.mark.parametrize(
    "name", ["spdl", "grain", "torchdata-nodes", "naive-threads", "dataloader"]
)
def test_engines_reuse_a_batchs_memory_only_once_it_is_dropped(name):
    needs("engines", name)
    folder = cache.generated(workloads.get("engines"), "arrays", 6)
    loader, _ = build(
        "engines", name, folder, batch_size=2, workers=0 if name == "dataloader" else 1
    )
    kept = [(x, x.clone()) for x, *_ in loader]
    assert all(hasattr(x.untyped_storage(), "first_memory") for x, _ in kept)
    assert len({x.data_ptr() for _ in range(6) for x, *_ in loader}) < 12
    assert all(torch.equal(x, copy) for x, copy in kept)


@pytest.mark.parametrize(
    ("workload", "variant", "name"),
    [("engines", "images", "dali"), ("engines", "arrays", "dali"), ("engines", "images", "grain")],
)
def test_the_order_follows_torchs_seed(workload, variant, name):
    needs(workload, name)
    folder = cache.generated(workloads.get(workload), variant, 10)

    def order(seed):
        torch.manual_seed(seed)
        return torch.cat([index for *_, index in build(workload, name, folder)[0]]).tolist()

    assert order(1) == order(1) != order(2)


@pytest.mark.parametrize(
    "box", [(31, 17, 200, 181), (0, 0, 375, 499), (30, 16, 120, 120), (374, 3, 1, 9)]
)
def test_spdl_cuts_colour_noise_as_pillow_does(box):
    needs("train-images", "spdl")
    import spdl.io

    from loaderbench.kit.ffmpeg import resizing_filters

    Image.fromarray(np.random.default_rng(0).integers(0, 256, (375, 499, 3), np.uint8)).save(
        "a.jpg"
    )
    top, left, height, width = box
    crop = Image.open("a.jpg").crop((left, top, left + width, top + height))
    filters = resizing_filters(box, (375, 499), (224, 224))
    frame = spdl.io.decode_packets(spdl.io.demux_image("a.jpg"), filter_desc=filters)
    got = spdl.io.to_numpy(spdl.io.convert_frames(frame)).astype(float)
    assert got.shape == (224, 224, 3)
    assert (
        height == 1 or np.abs(got - np.asarray(crop.resize((224, 224), Image.BILINEAR))).mean() < 1
    )


def test_torchcodec_without_ffmpeg_is_skipped_with_what_to_install(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("torchcodec"), "ffmpeg_major_version", None)
    folder = cache.generated(workloads.get("clips"), "audio", 2)
    done = outcome_of(lambda: build("clips", "torchcodec", folder, variant="audio"))
    assert (done.status, "install ffmpeg" in done.reason) == ("skipped", True)


def test_a_missing_library_is_not_the_fault_of_the_file_being_read(monkeypatch):
    from loaderbench.kit import find_tables

    Path("a.csv").write_text("1,2\n3,4\n")
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(MissingLibrary, match=r"^tables are read with pandas"), reading("a.csv"):
        find_tables("a.csv")
