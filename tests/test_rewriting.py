"""The kit's changes to an unedited Dataset, and the cache that they share."""

import copy
import importlib
import multiprocessing
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, Subset, TensorDataset
from torchvision import datasets
from torchvision import transforms as T
from torchvision.transforms import v2

from loaderbench import kit
from loaderbench.kit.loading.fingerprints import checksum
from loaderbench.kit.loading.seeds import seed_from
from loaderbench.kit.rewriting.parsing import pipeline_of
from loaderbench.kit.rewriting.pipeline import DoesNotFit
from loaderbench.trial.steps.table import Steps
from loaderbench.tune.proposing import Proposer

NORMALISE = T.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
DECODE = "sample = self.loader(path)"
ONE_LEVEL = 1.01 / 255 / 0.224


def photos(*steps):
    """An ImageFolder of smooth photos: colour, grey, CMYK, a PNG, and one that EXIF turns."""
    Path("photos/a").mkdir(parents=True, exist_ok=True)
    turned = Image.Exif()
    turned[0x0112] = 6
    for number, mode in enumerate(["RGB", "L", "CMYK", "RGB", "RGB", "RGB"]):
        coarse = np.random.default_rng(number).integers(0, 255, (6, 8, 3), np.uint8)
        image = Image.fromarray(coarse).resize((200 + number, 150), Image.BICUBIC).convert(mode)
        options = {"exif": turned} if number == 4 else {}
        image.save(f"photos/a/{number}.{'png' if number == 3 else 'jpg'}", **options)
    return datasets.ImageFolder("photos", T.Compose(list(steps)))


def training_photos():
    return photos(T.RandomResizedCrop(32), T.RandomHorizontalFlip(), T.ToTensor(), NORMALISE)


def drawn(dataset, index, seed=0):
    seed_from(seed, index)
    return dataset[index]


def assert_same_draws(ours, theirs):
    for seed in range(3):
        for index in range(len(theirs)):
            assert checksum(drawn(ours, index, seed)) == checksum(drawn(theirs, index, seed))


@pytest.mark.parametrize(
    ("changes", "most"),
    [
        (lambda: [kit.JoinNormalize()], 0),
        (lambda: [kit.Cache(DECODE, 1), kit.JoinNormalize()], 0),
        (lambda: [kit.ResizeTensors()], 2 * ONE_LEVEL),
        (lambda: [kit.ResizeTensors(), kit.Cache("The picture as uint8", 1)], 2 * ONE_LEVEL),
        (lambda: [kit.JoinNormalize(), kit.DecodeCrop()], 2 * ONE_LEVEL),
    ],
)
def test_a_change_gives_the_same_crops_of_every_kind_of_photo(changes, most):
    theirs = training_photos()
    ours = kit.rewritten(theirs, *changes())
    for seed in range(4):
        for index in range(len(theirs)):
            (got, label), (right, own) = drawn(ours, index, seed), drawn(theirs, index, seed)
            assert (got.shape, got.dtype, label) == (right.shape, right.dtype, own)
            assert (got - right).abs().max() <= most


@pytest.mark.parametrize("loader", [DataLoader, kit.DataLoader])
@pytest.mark.parametrize("workers", [0, 1])
def test_uint8_arrives_as_the_same_batch(loader, workers):
    theirs = photos(T.Resize((300, 300)), T.ToTensor(), NORMALISE)
    ours = loader(kit.rewritten(theirs, kit.SendUint8()), 4, num_workers=workers)
    assert checksum(list(ours)) == checksum(list(DataLoader(theirs, 4)))


class Base:
    def __init__(self, transform=None, length=6):
        self.transform, self.length, self.__offset = transform, length, 3
        self.file = None

    def __len__(self):
        return self.length

    def _read(self, index, scale=2):
        if self.file is None:
            self.file = "open"
        rows = [np.full(40, index * scale + self.__offset + row) for row in range(40)]
        return np.stack(rows)[..., None].repeat(3, 2).astype(np.uint8)

    def __getitem__(self, index):
        """A docstring is no step."""
        if index == 5:
            return {"early": True}
        image = self._read(index)
        return {"image": self.transform(image) if self.transform else image, "index": index}


class Derived(Base):
    def __getitem__(self, index):
        sample = super().__getitem__(index)
        try:
            gain = 1 / index
        except ZeroDivisionError:
            gain = 0
        sample["gain"] = gain + random.random()
        del gain
        return sample


class Masked(Base):
    def __getitem__(self, index):
        image = self._read(index)
        out = self.transform(image=image, mask=image[..., 0])
        return out["image"], out["mask"]


class Paired(Base):
    def __getitem__(self, index):
        image = torch.from_numpy(self._read(index)).permute(2, 0, 1)
        image, label = self.transform(image, index)
        return image, label


def monai_dataset():
    monai = pytest.importorskip("monai")
    steps = monai.transforms
    chain = [steps.EnsureChannelFirstd("x", channel_dim=-1), steps.Resized("x", (8, 8))]
    chain.append(steps.RandFlipd("x", prob=0.5))
    rows = [{"x": np.random.default_rng(n).random((9, 9, 1), np.float32)} for n in range(4)]
    return monai.data.Dataset(rows, steps.Compose(chain))


def albumentations_dataset():
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or the import looks online for a newer release
    A = pytest.importorskip("albumentations")
    return Masked(A.Compose([A.Resize(20, 20), A.RandomCrop(8, 8)]))


DATASETS = {
    "statements": (Derived, "try:"),
    "v1": (lambda: Base(T.Compose([T.ToPILImage(), T.Resize(9), T.RandomCrop(4)])), "Resize"),
    "v2": (lambda: Paired(v2.Compose([v2.Resize(9), v2.RandomCrop(4)])), "Resize"),
    "monai": (monai_dataset, "Resized"),
    "albumentations": (albumentations_dataset, "Resize"),
}


def cache_for(dataset):
    steps = Steps(DataLoader(dataset, 2, collate_fn=list), lambda: None)
    proposals = {one.label: one for one in Proposer(steps, 2**30).proposals()}
    return steps, proposals["cache"].changes[0][1]["through"] if "cache" in proposals else None


@pytest.fixture
def any_saving(monkeypatch):
    """A cache is proposed at the last step that it may skip, whatever the machine's speed."""
    monkeypatch.setattr("loaderbench.tune.proposing.LEAST_SAVING", -np.inf)
    monkeypatch.setattr("loaderbench.tune.proposing.best_for_its_bytes", lambda cuts, _: cuts[-1])


@pytest.mark.parametrize("name", DATASETS)
def test_the_steps_before_the_first_random_one_are_found_and_cached(name, any_saving):
    make, through = DATASETS[name]
    steps, found = cache_for(make())
    assert found == through
    assert sum(row["random"] for row in steps.rows) == 1
    theirs = make()
    ours = kit.rewritten(theirs, cache := kit.Cache(found, 1))
    for seed in range(3):
        for index in range(len(theirs)):
            samples = []
            for dataset in (ours, theirs):
                of_monai = getattr(dataset.transform, "set_random_state", id)
                getattr(dataset.transform, "set_random_seed", of_monai)(seed)
                samples.append(checksum(drawn(dataset, index, seed)))
            assert samples[0] == samples[1]
    assert 0 in cache.store and not cache.store.is_closed


UNSTEADY = """
import random, time
import numpy as np, torch
STRENGTH = 0

def scaled(x):
    return x * (1 + (STRENGTH > 50))

class Data:
    def __init__(self):
        self.rng, self.epoch, self.size = np.random.default_rng(0), 0, 4
    def __len__(self):
        return 8
    def set_epoch(self, epoch):
        self.epoch = epoch
    def __getitem__(self, index):
        x = np.full(9, index, np.float32)
        x = {}
        return x + 1

def train(data):
    global STRENGTH
    for STRENGTH in range(90):
        data.size = 4 + STRENGTH // 80
"""


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ("x + random.random()", "random"),
        ("x + (np.random.random() < 1e-9)", "random"),
        ("x + bool(torch.rand(1) < 0)", "random"),
        ("x + (self.rng.random() < 1e-9)", "random"),
        ("x + (np.random.default_rng().random() < 1e-9)", "random"),
        ("x + time.time_ns() % 1000003", "depends_on_epoch"),
        ("x * (1 + self.epoch)", "depends_on_epoch"),
        ("x * (1 + (self.epoch > 50))", "depends_on_epoch"),
        ("x[: self.size]", "depends_on_epoch"),
        ("scaled(x)", "depends_on_epoch"),
        ("x * 2", None),
    ],
)
def test_no_step_is_cached_that_could_come_out_differently(step, why, any_saving, monkeypatch):
    Path("unsteady.py").write_text(UNSTEADY.format(step))
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "unsteady", raising=False)
    steps, through = cache_for(importlib.import_module("unsteady").Data())
    flags = [flag for flag in ("random", "depends_on_epoch") if steps.rows[1][flag]]
    assert flags == ([why] if why else [])
    assert through == ("x = np.full(9, index, np.float32)" if why else "return x + 1")


class Scaled:
    def __init__(self):
        self.scale, self.rows = 1, list(range(100))

    def __len__(self):
        return 4

    def __getitem__(self, index):
        x = torch.full([4], self.rows[index] * self.scale)
        x += 1  # in place
        return x


KEPT = "x = torch.full([4], self.rows[index] * self.scale)"


class Seeking(Scaled):
    def seek(self, index):
        self.current = self.rows[index]

    def __getitem__(self, index):
        row = self.rows[index]
        self.seek(index)
        return row + self.current + random.random()


def test_a_step_that_leaves_something_on_the_dataset_is_not_skipped(any_saving):
    assert cache_for(Seeking())[1] == "row = self.rows[index]"
    with pytest.raises(DoesNotFit, match=r"cannot skip 'self\.seek"):
        kit.rewritten(Seeking(), kit.Cache("self.seek(index)", 1))


def test_a_later_step_that_writes_in_place_leaves_the_cache_whole():
    ours = kit.rewritten(Scaled(), kit.Cache(KEPT, 1))
    assert [ours[i][0] for _ in range(4) for i in (1, 2)] == [2, 3] * 4


def test_a_changed_attribute_ends_the_rewrite_at_once():
    theirs = Scaled()
    ours = kit.rewritten(theirs, kit.Cache(KEPT, 1))
    assert [ours[2][0], ours[2][0], isinstance(ours, Scaled)] == [3, 3, True]
    ours.scale = 5
    with pytest.warns(RuntimeWarning, match="`scale` has changed"):
        assert (ours[2][0], theirs.scale) == (11, 5)
    copy.copy(ours).scale = 7
    assert theirs.scale == 5


def test_a_swapped_transform_is_used():
    theirs = training_photos()
    ours = kit.rewritten(theirs, kit.JoinNormalize(), kit.Cache(DECODE, 1))
    ours[0]
    theirs.transform.transforms[0] = T.RandomResizedCrop(16)
    with pytest.warns(RuntimeWarning, match="`transforms` has changed"):
        assert ours[0][0].shape == (3, 16, 16)


def test_data_that_changes_in_place_is_noticed_when_the_next_epoch_begins():
    theirs = Scaled()
    ours = kit.rewritten(theirs, kit.Cache(KEPT, 1))
    for _ in range(2):
        assert [ours[i][0] for i in range(4)] == [1, 2, 3, 4]
    theirs.rows.reverse()
    with pytest.warns(RuntimeWarning, match="came out differently"):
        assert [ours[i][0] for i in range(4)] == [100, 99, 98, 97]


def test_a_cache_that_is_put_after_a_random_step_keeps_nothing():
    theirs = training_photos()
    ours = kit.rewritten(theirs, cache := kit.Cache("RandomResizedCrop", 1))
    assert_same_draws(ours, theirs)
    assert cache.store.used_bytes == 0


def test_a_step_that_is_gone_is_named_with_those_that_are_there():
    with pytest.raises(DoesNotFit, match=r"no step 'Resize'\. The steps are .*'RandomResizedCrop'"):
        kit.rewritten(training_photos(), kit.Cache("Resize", 1))


def test_a_method_whose_file_has_been_edited_is_not_taken_apart(monkeypatch):
    Path("edited.py").write_text(UNSTEADY.format("x * 2"))
    monkeypatch.syspath_prepend(Path.cwd())
    dataset = importlib.import_module("edited").Data()
    Path("edited.py").write_text(UNSTEADY.format("x * 3"))
    assert pipeline_of(dataset).names() == ["Data[index]"]


def test_the_part_that_fits_is_kept():
    theirs = photos(T.Resize((50, 50)), T.RandomCrop(8), T.ToTensor())
    ours = kit.rewritten(Subset(theirs, [5, 4, 3, 2, 1]), cache := kit.Cache("Resize", 2**-16))
    assert_same_draws(ours, Subset(theirs, [5, 4, 3, 2, 1]))
    assert [index for index in range(6) if index in cache.store] == [4, 5]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_fill_one_cache(method):
    theirs = photos(T.Resize((8, 8)), T.ToTensor())
    ours = kit.rewritten(theirs, cache := kit.Cache("Resize", 1))
    loader = DataLoader(ours, 2, num_workers=2, multiprocessing_context=method)
    assert checksum(list(loader)) == checksum(list(DataLoader(theirs, 2)))
    assert all(index in cache.store for index in range(6))


def value_of(index):
    return {"index": index, "x": np.full(50_000 + index, index, np.int32)}


def fill_until_killed(cache, seed):
    """An alarm with no handler ends the process wherever it is, as `kill -9` does."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    chance = random.Random(seed)
    for count, index in enumerate(chance.sample(range(len(cache)), len(cache))):
        cache.put(index, value_of(index))
        if count == 3:
            signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-5, 1e-3))


def test_writers_that_are_killed_leave_no_half_record_and_no_lock():
    cache, forks = kit.SharedCache(5000, 2**30), multiprocessing.get_context("fork")
    for seed in range(0, 40, 2):
        writers = [forks.Process(target=fill_until_killed, args=(cache, seed + n)) for n in (0, 1)]
        for writer in writers:
            writer.start()
        for writer in writers:
            writer.join()
            assert writer.exitcode == -signal.SIGALRM
    kept = [index for index in range(len(cache)) if index in cache]
    assert len(kept) > 50
    assert all(checksum(cache.get(index)) == checksum(value_of(index)) for index in kept)
    assert cache.put(next(i for i in range(len(cache)) if i not in cache), 1)


@pytest.mark.parametrize(
    "value",
    [
        torch.arange(24).view(2, 3, 4).permute(2, 0, 1),
        torch.arange(1000.0)[::100].bfloat16(),
        torch.tensor(3),
        torch.zeros(0, 4),
        np.arange(24).reshape(4, 6)[:, ::2],
        np.array(["a", None], object),
        Image.new("RGB", (3, 2), (1, 2, 3)),
        Image.new("P", (3, 2), 7),
        v2.ToImage()(np.ones((2, 2, 3), np.uint8)),
    ],
)
def test_a_value_comes_back_as_it_was(value):
    cache = kit.SharedCache(1, 2**20)
    cache.put(0, [value])
    [back] = cache.get(0)
    assert (type(back), checksum(back)) == (type(value), checksum(value))


RANKS = """
import sys, warnings, torch, torch.distributed as dist
from loaderbench import kit

class Rows:
    def __init__(self, shard):
        self.shard = lambda: shard
    def __len__(self):
        return 8
    def __getitem__(self, index):
        x = torch.full([4], index + 100 * self.shard())
        return x

dist.init_process_group("gloo")
rank = dist.get_rank()
step = "x = torch.full([4], index + 100 * self.shard())"
for name, shard in {"alike": 0, "apart": rank}.items():
    rows = Rows(shard)
    rows.name = name
    data = kit.rewritten(rows, cache := kit.Cache(step, 1))
    for epoch in range(2):
        indices = range((rank + epoch) % 2, 8, 2)
        assert [data[i][0] for i in indices] == [i + 100 * shard for i in indices]
        dist.barrier()
        if not epoch:
            assert all(index in cache.store for index in range(8))
        dist.barrier()
    assert cache.store.is_closed == (name == "apart")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shares it between ranks")
def test_ranks_share_one_cache_unless_their_samples_differ():
    Path("ranks.py").write_text(RANKS)
    options = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    command = [sys.executable, "-m", "torch.distributed.run", *options, "ranks.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


class Table:
    def __init__(self, centred=False):
        self.frame = pd.DataFrame({"a": np.arange(40.0), "b": np.arange(40.0) ** 2})
        self.centred = centred

    def __len__(self):
        return 40

    def __getitem__(self, index):
        x = self.frame.iloc[index].to_numpy()
        return {"x": x - x.mean() if self.centred else x, "index": index}


@pytest.mark.parametrize("loader", [DataLoader, kit.DataLoader])
@pytest.mark.parametrize(
    ("make", "works"),
    [(Table, True), (lambda: Table(True), False), (lambda: TensorDataset(torch.eye(40)), True)],
)
def test_a_batch_is_fetched_at_once_only_where_that_gives_the_same(loader, make, works):
    ours = kit.rewritten(make(), kit.FetchBatches())
    assert checksum(list(loader(ours, 3))) == checksum(list(DataLoader(make(), 3)))
    assert len(ours.__getitems__([1, 2])) == (1 if works else 2)


class Prefetching:
    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        return iter(self.loader)


def test_a_loader_is_found_in_a_wrapper_that_has_slots():
    class Slotted:
        __slots__ = ("loader",)
        __init__, __iter__ = Prefetching.__init__, Prefetching.__iter__

    made = Slotted(DataLoader(Scaled()))
    assert kit.tuned(made, num_workers=1).loader.num_workers == 1


def test_a_loader_that_other_code_has_built_keeps_its_sampler_and_its_wrapper():
    sampler = [3, 1, 2]
    made = Prefetching(DataLoader(Scaled(), 2, sampler=sampler, drop_last=True))
    assert kit.tuned(made, kit.Cache(KEPT, 1), use_kit=True, num_workers=1) is made
    assert (type(made.loader), made.loader.num_workers) == (kit.DataLoader, 1)
    assert made.loader.sampler is sampler
    assert [batch[:, 0].tolist() for batch in made] == [[4, 2]]
