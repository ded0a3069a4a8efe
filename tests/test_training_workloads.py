"""The checks of `train-images`, `tokens` and `clips`, on loaders that are wrong in one way."""

from pathlib import Path

import numpy as np
import pytest
import torch
import users_files
from scipy.stats import ks_2samp
from support import build, checker_of, consume, prepared, rows, runnable, sets
from torch.utils.data import DistributedSampler
from torchvision.transforms import RandomResizedCrop

from loaderbench import workloads
from loaderbench.common.errors import UserError
from loaderbench.contract import Epochs
from loaderbench.kit import draws
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.trial.check import Wrong
from loaderbench.workloads import cache


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    root = tmp_path_factory.mktemp("cache")

    def folder(workload, variant="", items=24):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LOADERBENCH_CACHE", str(root))
            return cache.generated(workloads.get(workload), variant, items)

    return folder


def whole_photo(seed, height, width):
    return 0, 0, height, width


SPOILED_DRAWS = {
    "no crop": ("strategies.train_images.threaded.training_crop", whole_photo),
    "no flip": ("strategies.train_images.threaded.is_flipped", lambda seed: False),
    "the same in each epoch": ("kit.draws.sample_seed", lambda epoch, index, seed: index),
}


@pytest.mark.parametrize(
    ("fault", "searched_for", "message"),
    [
        ("no crop", False, "values differ"),
        ("no flip", False, "values differ"),
        ("the same in each epoch", False, "values differ"),
        ("no crop", True, "not cropped at random"),
        ("no flip", True, "not flipped at random"),
        ("the same in each epoch", True, "not drawn anew"),
    ],
)
def test_a_skipped_or_repeated_augmentation_is_wrong(
    fault, searched_for, message, generated, monkeypatch
):
    folder = generated("train-images")
    loader, checker = build("train-images", "threaded", folder)
    if searched_for:
        checker = checker_of("train-images", "turboloader", folder)
    name, spoiled = SPOILED_DRAWS[fault]
    monkeypatch.setattr(f"loaderbench.{name}", spoiled)
    with pytest.raises(Wrong, match=message):
        consume(loader, checker)


def test_the_search_for_crops_rejects_other_photos_and_other_colours(generated):
    folder = generated("train-images")
    loader, _ = build("train-images", "threaded", folder)
    consume(loader, checker_of("train-images", "turboloader", folder))
    for spoil in (lambda x: x.roll(1, 0), lambda x: x.flip(1), lambda x: x * 0.8):
        batches = [(spoil(x), label, index) for x, label, index in loader]
        with pytest.raises(Wrong, match="not crops of their photos"):
            consume(batches, checker_of("train-images", "turboloader", folder), [True])


def test_the_slack_for_a_lossy_copy_does_not_admit_another_crop(generated, monkeypatch):
    folder = generated("train-images")
    loader, checker = build("train-images", "bounded-jpegs", folder)
    name = "loaderbench.strategies.train_images.bounded_jpegs.training_crop"
    monkeypatch.setattr(name, whole_photo)
    with pytest.raises(Wrong, match="values differ"):
        consume(loader, checker)


def test_crops_are_distributed_as_torchvisions_are():
    torch.manual_seed(0)
    photo, options = torch.empty(3, 375, 500), (draws.CROP_AREAS, draws.CROP_ASPECTS)
    theirs = np.array([RandomResizedCrop.get_params(photo, *options) for _ in range(8000)])
    ours = np.array([draws.training_crop(seed, 375, 500) for seed in range(8000)])
    assert min(ks_2samp(theirs[:, n], ours[:, n]).pvalue for n in range(4)) > 0.01
    assert draws.training_crop(0, 3, 4000) == (0, 1998, 3, 4)


def test_seeds_follow_the_epoch_and_not_the_rank():
    def keys(rank, world_size, epoch):
        sampler = draws.SeededSampler(DistributedSampler(range(8), world_size, rank))
        sampler.set_epoch(epoch)
        return list(sampler), list(sampler)

    (fifth, sixth), (resumed, _) = keys(0, 1, 5), keys(0, 1, 6)
    assert sixth == resumed and set(fifth).isdisjoint(sixth)
    assert sorted(keys(0, 2, 5)[0] + keys(1, 2, 5)[0]) == sorted(fifth)


@pytest.mark.parametrize(("variant", "items"), [("audio", 8), ("video", 3)])
def test_a_window_that_is_one_step_late_is_wrong(variant, items, generated, monkeypatch):
    pytest.importorskip("loaderbench.kit.clips")
    loader, checker = build("clips", "kit", generated("clips", variant, items))
    late = lambda *arguments: draws.window_start(*arguments) + 1  # noqa: E731
    monkeypatch.setattr("loaderbench.kit.clips.window_start", late)
    with pytest.raises(Wrong, match="values differ"):
        consume(loader, checker, [False])


def test_padding_is_counted_and_a_cut_document_is_wrong(generated):
    folder = generated("tokens", "ragged", 200)
    shares = {}
    for name in ("kit", "by-length"):
        loader, checker = build("tokens", name, folder, variant="ragged")
        batches = list(loader)
        consume(batches, checker, [True])
        values = torch.cat([x.flatten() for x, _, _ in batches])
        assert checker.padding_share == pytest.approx(float((values == 0).float().mean()))
        shares[name] = checker.padding_share
    assert shares["by-length"] < 0.05 < 0.3 < shares["kit"]
    cut = Epochs(lambda: ((x[:, :-1], label, index) for x, label, index in loader))
    with pytest.raises(Wrong, match="values differ"):
        consume(cut, checker, [True])


def test_train_images_on_a_users_photos_leaves_out_what_the_baseline_misreads():
    path, _ = users_files.raw_images("photos")
    options = sets(strategy="pillow,kit", workers=1, seconds=0, device="cpu")
    found = rows("train-images", "--data", path, *options)
    assert {(row["status"], row["params"]["items"]) for row in found.values()} == {("ok", 9)}


@pytest.mark.parametrize(
    ("workload", "files", "strategies"),
    [
        ("tokens", "corpus", ["kit", "parquet"]),
        ("clips", "sounds", ["kit", "pyav", "torchcodec", "decoded-once"]),
        ("clips", "videos", ["kit", "pyav", "torchcodec", "decoded-once"]),
    ],
)
def test_a_users_files_are_prepared_and_checked(workload, files, strategies):
    path, expected = getattr(users_files, files)(Path("mine"))
    folder = prepared(workload, path, ReadOptions(), 100)
    missing = sorted(set(strategies) - set(runnable(workload)))
    for name in (name for name in strategies if name not in missing):
        loader, checker = build(workload, name, folder)
        consume(loader, checker)
        assert checker.items == len(expected)
    if missing:
        pytest.skip(f"the others pass, but {', '.join(missing)} cannot run here")


def test_a_damaged_recording_is_named():
    Path("talk.wav").write_bytes(b"RIFF")
    with pytest.raises(UserError, match=r"no usable file for clips(?s:.*)talk\.wav: "):
        prepared("clips", Path(), ReadOptions(), 10)
