"""`patches` on files as h5py, zarr-python and nibabel write them."""

import gzip
import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import case, store
from support import build, cli, consume, prepared, runnable, sets, verdict, workload_for

from loaderbench.adapters.patches import decompressed_ratio
from loaderbench.common.errors import UserError, Wrong
from loaderbench.kit import DataError
from loaderbench.kit.codecs import chunk_grid
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import Volumes, as_npy, find_volumes
from loaderbench.report import summary
from loaderbench.report.answer import answer_of
from loaderbench.stored.schema import WholeData
from loaderbench.workloads import cache, patches, volume_sample
from loaderbench.workloads.base import Manifest

h5py, nibabel, zarr = map(pytest.importorskip, ["h5py", "nibabel", "zarr"])
gzip_chunks = pytest.importorskip("loaderbench.kit.gzip_chunks")
SHAPE = (12, 20, 18)
BOTH = {"key": "image", "mask": "mask"}


def counting(shape=SHAPE, dtype="i2"):
    """Each value is its own place."""
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def save_hdf5(path="a.h5", **arrays):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, values in (arrays or {"image": counting(), "mask": counting() % 7}).items():
            file.create_dataset(name, data=values, compression="gzip", shuffle=name == "image")
    return Path(path)


def save_zarr(path="a.zarr", version=3, **options):
    group = zarr.open_group(path, mode="w", zarr_format=version)
    for name, values in {"image": counting(), "mask": counting() % 7}.items():
        group.create_array(name, data=values, chunks=(4, 5, 6), **options)
    return Path(path)


def save_nifti(path, values, slope=1, inter=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image = nibabel.Nifti1Image(values, np.eye(4))
    image.header.set_slope_inter(slope, inter)
    nibabel.save(image, path)


def save_niftis():
    save_nifti("task/imagesTr/a.nii.gz", counting(), slope=0.5, inter=-100)
    save_nifti("task/labelsTr/a.nii", counting() % 7)
    return Path("task")


def prepare(path, patch=(4, 6, 5), items=12, **options):
    return prepared("patches", Path(path), ReadOptions(patch=patch, **options), items)


def state_of(path):
    files = [path, *path.rglob("*")]
    return {file: (file.stat().st_mtime_ns, file.stat().st_size) for file in files}


WRITERS = {
    "h5py": (save_hdf5, BOTH),
    "zarr-2": (lambda: save_zarr("no suffix", 2), BOTH),
    "zarr-3": (lambda: save_zarr(shards=(8, 10, 12)), BOTH),
    "nibabel": (save_niftis, {"key": "imagesTr", "mask": "labelsTr"}),
}


def test_the_chunks_that_the_site_names_are_those_that_are_measured():
    from loaderbench.kit.zarr_copies import _large_chunks

    with h5py.File("scan.h5", "w") as file:
        file.create_dataset("image", patches.SCAN, "i2", chunks=True, compression="gzip")
    [[scan]] = find_volumes("scan.h5", "image", patches.PATCH).arrays
    copies = (chunk_grid.fitting_chunks(scan, patches.PATCH, parts) for parts in (2, 4))
    for shape in (scan.chunks, _large_chunks(scan, patches.PATCH), *copies):
        assert "×".join(map(str, shape)) in patches.WORKLOAD.variants["hdf5"].layout


@pytest.mark.parametrize("writer", WRITERS)
def test_every_strategy_gives_the_values_that_were_written(writer):
    write, options = WRITERS[writer]
    before = state_of(path := write())
    assert workload_for(path) == workload_for(Path()) == "patches"
    folder = prepare(path, **options)
    for image, mask in np.load(folder / "reference.npy"):
        places = (image + 100) * 2 if writer == "nibabel" else image
        assert np.array_equal(places - places[0, 0, 0], counting()[:4, :6, :5])
        assert np.array_equal(mask, places % 7)
    found = {name: verdict("patches", name, folder) for name in runnable("patches")}
    only_for_hdf5 = {"chunk-cache", "raw-chunks", "raw-chunks-threads"}
    skipped = set() if writer == "h5py" else only_for_hdf5 & set(found)
    assert {n: v[0] for n, v in found.items() if v[0] != "ok"} == dict.fromkeys(skipped, "skipped")
    assert state_of(path) == before


@pytest.mark.parametrize(
    ("image", "mask", "patch", "sample"),
    [
        ((30, 40), (30, 40), None, (2, 30, 40)),
        ((3, 30, 40), (30, 40), 8, (4, 8, 8)),
        ((30, 40, 3), (30, 40), (8, 9), (4, 8, 9)),
        ((3, 30, 40), (1, 30, 40), (8, 9), (4, 8, 9)),
        ((9, 2, 10, 11), (9, 10, 11), (1, 4, 5), (3, 1, 4, 5)),
        ((6, 7, 8, 9), (6, 7, 8, 9), (2, 3, 4, 5), (2, 2, 3, 4, 5)),
        ((6, 7, 8, 9), (6, 7, 8, 9), 5, (2, 1, 5, 5, 5)),
    ],
)
def test_channels_come_first_wherever_they_are_stored(image, mask, patch, sample):
    save_hdf5(image=counting(image, ">f4"), mask=counting(mask, "u2"))
    volumes = find_volumes("a.h5", patch=patch, **BOTH)
    assert volumes.shape == sample
    sides = patch if isinstance(patch, tuple | None) else (patch,)
    folder = prepare("a.h5", sides, **BOTH)
    names = {"reopen", "raw-chunks", "blosc2", "several-patches", "zarr-sharded", "nibabel"}
    for name in names & set(runnable("patches")):
        assert verdict("patches", name, folder) == ("ok", ""), name


def test_the_channels_of_a_picture_keep_their_values():
    save_hdf5(image=counting((30, 40, 3)), mask=counting((30, 40)))
    (red, green, blue, mask), _ = Patches(find_volumes("a.h5", patch=(8, 9), **BOTH))[0, 5]
    assert np.array_equal([red, green, blue], [3 * mask, 3 * mask + 1, 3 * mask + 2])


def test_the_fourth_axis_of_a_nifti_file_is_its_channels():
    save_nifti("case/x_0000.nii.gz", counting((*SHAPE, 2)))
    save_nifti("truth/x.nii.gz", counting())
    x, _ = Patches(find_volumes(".", "case/*_0000", 4, mask="truth/*"))[0, 1]
    assert np.array_equal(x[:2], [2 * x[2], 2 * x[2] + 1])


def test_a_key_finds_its_array_in_each_group_and_keeps_splits_apart():
    names = [
        f"{split}/{n}/{part}" for split in ("train", "val") for n in "ab" for part in BOTH.values()
    ]
    save_hdf5(**dict.fromkeys(names, counting()))
    with pytest.raises(DataError, match="look like splits"):
        find_volumes("a.h5", **BOTH)
    found = find_volumes("a.h5", "train/*/image", mask="train/*/mask").all_arrays
    assert [stored.name for stored in found] == names[:4]


def test_two_arrays_of_one_file_get_a_copy_each_which_follows_the_file():
    def first_values():
        copies = [as_npy(find_volumes("a.h5", key, SHAPE), "cache") for key in "xy"]
        return [Patches(copy)[0, 0][0].flat[0] for copy in copies]

    save_hdf5(x=counting() + 1, y=counting() + 2)
    assert first_values() == [1, 2]
    save_hdf5(x=counting() + 3, y=counting() + 4)
    assert first_values() == [3, 4]


def test_a_copy_follows_a_chunk_deep_in_a_store():
    save_zarr()
    as_npy(find_volumes("a.zarr", "image", SHAPE), "cache")
    zarr.open_array("a.zarr/image")[-1, -1, -1] = -5
    assert Patches(as_npy(find_volumes("a.zarr", "image", SHAPE), "cache"))[0, 0][0].min() == -5


@settings(max_examples=40)
@given(st.data(), st.sampled_from(["u1", "<i2", ">i2", ">f4", "f2", "?"]), st.booleans())
def test_raw_chunks_are_what_h5py_reads(data, dtype, shuffle):
    shape = data.draw(st.lists(st.integers(1, 7), min_size=2, max_size=4))
    chunks, starts, written = ([data.draw(st.integers(1, n)) for n in shape] for _ in range(3))
    with h5py.File("a.h5", "w") as file:
        options = {"compression": "gzip", "shuffle": shuffle, "fillvalue": 1}
        array = file.create_dataset("x", shape, dtype, chunks=tuple(chunks), **options)
        array[tuple(map(slice, written))] = counting(written, dtype)
        region = tuple(slice(start - 1, size) for start, size in zip(starts, shape, strict=True))
        expected = array[region]
    [stored] = find_volumes("a.h5", patch=shape).all_arrays
    reader = gzip_chunks.open_gzip_chunks(stored)
    assert not isinstance(reader, h5py.Dataset)
    assert np.array_equal(reader[region], expected)


def with_unknown_filter():
    with h5py.File("a.h5", "w") as file:
        options = {"chunks": SHAPE, "compression": 31_999, "allow_unknown_filter": True}
        file.create_dataset("image", SHAPE, "i2", **options).id.write_direct_chunk((0, 0, 0), b"x")


def cut(write, name):
    def writing():
        write()
        os.truncate(name, os.path.getsize(name) // 2)

    return writing


def with_missing_source():
    layout = h5py.VirtualLayout(SHAPE, "i2")
    layout[...] = h5py.VirtualSource("gone.h5", "x", SHAPE)
    with h5py.File("a.h5", "w") as file:
        file.create_virtual_dataset("image", layout)


IMAGE = {"key": "image"}
BAD = {
    r"a\.h5: it holds several arrays.*--key.*image \(12×20×18\), mask": (save_hdf5, {}),
    r"a\.zarr: it holds several arrays.*--key": (save_zarr, {}),
    r"labelsTr/a, which looks like a mask.*--key": (save_niftis, {}),
    r"a\.h5: it has no array 'ct', only image": (save_hdf5, {"key": "ct"}),
    r"a\.h5: it needs the compression filter 31999.*hdf5plugin": (with_unknown_filter, {}),
    r"a\.h5: .*truncated": (cut(save_hdf5, "a.h5"), IMAGE),
    r"a\.nii: it is truncated": (cut(lambda: save_nifti("a.nii", counting()), "a.nii"), {}),
    r"a\.nii\.gz: it is truncated": (
        cut(lambda: save_nifti("a.nii.gz", counting()), "a.nii.gz"),
        {"patch": SHAPE},
    ),
    r"a\.zarr.*'image'.*truncated": (
        cut(save_zarr, "a.zarr/image/c/0/0/0"),
        {"patch": SHAPE, **IMAGE},
    ),
    r"a\.h5: it is not an HDF5 file": (lambda: Path("a.h5").write_text("<html>"), {}),
    r"gone\.h5, which is missing": (with_missing_source, {}),
    r"patch of 13×4×4 is larger than the array, which is 12×20×18": (
        save_hdf5,
        {"patch": (13, 4, 4), **IMAGE},
    ),
    r"'mask': its shape of 11×20×18 does not line up": (
        lambda: save_hdf5(image=counting(), mask=counting()[1:]),
        BOTH,
    ),
    r"'mask': float32 would change 1099511627777": (
        lambda: save_hdf5(image=counting(), mask=counting(dtype="u8") + 2**40),
        BOTH,
    ),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_named_with_its_cause(message):
    write, options = BAD[message]
    write()
    with pytest.raises(UserError, match=f"(?s){message}"):
        prepare(".", **options)
    with pytest.raises(DataError, match=message.replace("--key", "`key=")):
        Patches(find_volumes(".", **options))[0, 0]


def test_a_damaged_file_among_good_ones_is_named_and_left_out():
    save_nifti("scans/a.nii.gz", counting())
    whole = gzip.decompress(Path("scans/a.nii.gz").read_bytes())
    Path("scans/b.nii.gz").write_bytes(gzip.compress(whole[:999]))
    manifest = Manifest.load(prepare("scans"))
    assert [line.partition(":")[0] for line in manifest.left_out] == ["b.nii.gz"]
    assert [Path(path).name for path in manifest.paths[1:]] == ["a.nii.gz"]


def test_an_array_far_larger_than_ram_is_measured_in_a_corner(monkeypatch):
    monkeypatch.setattr(volume_sample, "MOST_BYTES", 2**20)
    monkeypatch.setattr(chunk_grid, "BLOCK_BYTES", 2**16)
    with h5py.File("a.h5", "w") as file:
        array = file.create_dataset("x", (2**13,) * 3, "u2", chunks=(8, 8, 8), compression="gzip")
        array[:40, :40, :40] = counting((40, 40, 40), "u2")
    manifest = Manifest.load(folder := prepare("a.h5", (30, 30, 30)))
    assert manifest.partly_read and "a corner" in manifest.notes[0]
    assert manifest.whole_data.unsampled_bytes == 2**40 - 2**20
    assert np.load(folder / "reference.npy").any()
    for name in {"raw-chunks-threads", "npy", "blosc2", "zarr"} & set(runnable("patches")):
        assert verdict("patches", name, folder) == ("ok", ""), name


@pytest.mark.parametrize("fault", ["a late corner", "the image for its mask"])
def test_the_check_sees_a_wrong_patch(fault, monkeypatch):
    loader, checker = build("patches", "reopen", prepare(save_hdf5(), **BOTH))
    place = Volumes.place

    def wrong(volumes, key):
        (image, mask), (first, *others) = place(volumes, key)
        if fault == "a late corner":
            return (image, mask), (abs(first - 1), *others)
        return (image, image), (first, *others)

    monkeypatch.setattr(Volumes, "place", wrong)
    with pytest.raises(Wrong, match="values differ"):
        consume(loader, checker)


def test_the_decompressed_bytes_are_those_of_a_real_reader(monkeypatch):
    volumes = find_volumes(save_hdf5(x=counting((40, 60, 50))), patch=(9, 9, 9), count=30)
    counted, real = [], gzip_chunks.deflate.zlib_decompress
    monkeypatch.setattr(
        gzip_chunks.deflate, "zlib_decompress", lambda raw, n: counted.append(n) or real(raw, n)
    )
    dataset = Patches(volumes, gzip_chunks.open_gzip_chunks)
    for index in range(30):
        dataset[index, (1 << 40) + index]
    assert decompressed_ratio(volumes) == pytest.approx(sum(counted) / (30 * 9**3 * 2))
    assert decompressed_ratio(volumes, lambda stored: 2 * stored.nbytes) == 0


def test_the_answer_says_how_the_chunks_fit():
    [stored] = find_volumes(save_hdf5(x=counting()), patch=SHAPE).all_arrays
    scan = replace(stored, shape=(192, 384, 384), chunks=(1, 384, 384))
    assert volume_sample.chunk_advice([(scan,)], (64, 64, 64)) == (
        "Your chunks are 1×384×384 with gzip, so a patch of 64×64×64 decompresses 36.0× its own "
        "bytes. Write chunks=(32, 32, 32), with which that is 3.26×."
    )


def test_a_layout_that_is_worse_is_never_advised():
    [stored] = find_volumes(save_hdf5(x=counting()), patch=SHAPE).all_arrays
    for layout in [{"chunks": (4, 8, 8)}, {"chunks": (), "shape": (70, 70, 70)}]:
        scan = replace(replace(stored, shape=(192, 384, 384)), **layout)
        assert "chunks=" not in volume_sample.chunk_advice([(scan,)], (64, 64, 64))


def test_each_array_of_a_file_gets_its_own_share_of_the_chunk_cache():
    from loaderbench.strategies.patches import chunk_cache

    save_hdf5(image=counting(dtype="f4"), mask=counting(dtype="u1") % 7)
    volumes = find_volumes("a.h5", **BOTH)
    sizes = chunk_cache.cache_sizes(volumes, 5000)
    held = [chunk_cache.open_cached(sizes, stored) for stored in volumes.all_arrays]
    image, mask = (array.id.get_access_plist().get_chunk_cache()[1] for array in held)
    assert image == 4000 and 500 <= mask < 1000


def test_monai_stores_each_volume_once():
    pytest.importorskip("monai")
    from loaderbench.strategies.patches import monai_persistent

    volumes = find_volumes(save_hdf5(), patch=4, **BOTH)
    unread = replace(volumes, arrays=(tuple(map(replace, volumes.arrays[0])),))
    dataset = monai_persistent.make_loader(unread, "cache").dataset
    assert np.array_equal(dataset[0, 1][0], dataset[0, 1][0])
    assert len(list(Path("cache").rglob("*.pt"))) == 1


def test_what_changes_the_sampling_is_named_and_not_chosen():
    cases = case("reopen", 100, 300), case("kept-open", 200, 300), case("several-patches", 900, 300)
    found = answer_of(summary.tables(store("patches", *cases))[0])
    assert found.row.case.strategy == "kept-open"
    assert re.search("Several patches.* 9.00× .*it changes the sampling", found.others)


@pytest.mark.parametrize(("more", "chosen"), [(2**20, "npy"), (2**45, "blosc2")])
def test_a_copy_that_cannot_stay_in_ram_is_not_chosen(more, chosen):
    cases = case("reopen", 100, 300), case("npy", 900, 300), case("blosc2", 500, 300)
    journal = store("patches", *cases, data="abc", whole_data=WholeData(9999, unsampled_bytes=more))
    for trial in (trial for trial in journal.trials if not trial.label.startswith("reopen")):
        trial.set_figures({"disk_bytes": 1, "decompressed_ratio": 2 * ("blosc2" in trial.label)})
    assert answer_of(summary.tables(journal)[0]).row.case.strategy == chosen


def test_generated_scans_take_another_patch():
    folder = patches.with_patch(cache.generated(patches.WORKLOAD, "hdf5", 6), "8x16x16")
    assert Manifest.load(folder).shape == (2, 8, 16, 16)
    assert verdict("patches", "raw-chunks", folder) == ("ok", "")


def test_the_command_chooses_patches_and_its_code_reads_the_files():
    save_zarr("my scans/a.zarr", 2)
    options = sets(patch="4×6×5", strategy="reopen,npy-threads", items=16, seconds=0, workers=1)
    cli(
        "run",
        "--data",
        "my scans",
        "--key",
        "image",
        "--mask",
        "mask",
        *options,
        "--json",
        "o.json",
    )
    run = json.loads(Path("o.json").read_text())
    ratios = {row["strategy"]: row["decompressed_ratio"] for row in run["rows"]}
    assert ratios["reopen"] > 1 > ratios["npy-threads"]
    [answer] = run["answers"]
    assert "Your chunks are 4×5×6" in answer["answer"]
    code = cli(*shlex.split(answer["recipe_command"])[1:]).stdout
    assert "key='image', patch=(4, 6, 5), mask='mask')" in code
    Path("load.py").write_text(code, "utf-8")
    shown = subprocess.check_output([sys.executable, "load.py", "my scans"], text=True)
    assert shown == "Read 36 samples in epoch 1.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["patches", "--set", "patch=64,64"], "give one patch"),
        (["patches", "--set", "patch=0x4"], "write its sides like 64x64x64"),
        (["rows", "--set", "patch=8"], "rows cuts no patches"),
    ],
)
def test_a_bad_patch_is_refused(arguments, message):
    assert message in cli("run", *arguments, code=2).stderr
