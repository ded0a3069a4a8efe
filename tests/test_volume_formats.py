"""Volumes mean what their formats say: links, attributes, names, and what float32 holds."""

import base64
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from support import prepared, runnable, verdict

from loaderbench.common.errors import UserError
from loaderbench.kit import DataError
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import as_npy, find_volumes

h5py, nibabel, zarr = map(pytest.importorskip, ["h5py", "nibabel", "zarr"])
gzip_chunks = pytest.importorskip("loaderbench.kit.gzip_chunks")
pytestmark = pytest.mark.filterwarnings("ignore")
CUBE = np.arange(1, 513, dtype="i2").reshape(8, 8, 8)


def save(path, attributes=None, **members):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, member in members.items():
            file[name] = member
        for name, value in (attributes or {}).items():
            file["image"].attrs[name] = value


def save_virtual(path, source, name="image"):
    layout = h5py.VirtualLayout(CUBE.shape, "i2")
    layout[...] = h5py.VirtualSource(source, name, CUBE.shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("image", layout)


def whole(volumes, *opener):
    return Patches(volumes, *opener)[0, 1][0][0]


def copied(path, key="image", **options):
    return whole(as_npy(find_volumes(path, key, 8, **options), "cache"))


def names(path, key=None, **options):
    return [
        one.name or Path(one.path).name for one in find_volumes(path, key, 4, **options).all_arrays
    ]


@pytest.mark.parametrize("seed", range(36))
def test_each_reader_gives_what_the_formats_own_library_gives(seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(5, 12, 3).tolist())
    chunks, patch = (tuple(random.integers(2, n + 1) for n in shape) for _ in "ab")
    chunks = tuple(map(int, chunks))
    dtype = random.choice(["u1", "<i2", ">i2", "u2", "i4", "f4", ">f4", "f8"])
    values = (random.random(shape) * 100).astype(dtype)
    written = tuple(slice(random.integers(n + 1)) for n in shape)
    if seed % 3 == 0:
        with h5py.File(path := "a.h5", "w") as file:
            layout = {"chunks": chunks, "fillvalue": 3, "shuffle": bool(random.integers(2))}
            codec = random.choice(["gzip", "gzip", "lzf", None])
            array = file.create_dataset("x", shape, dtype, compression=codec, **layout)
            array[written] = values[written]
            expected = array[...]
    elif seed % 3 == 1:
        layout = {"chunks": chunks, "fill_value": 3, "zarr_format": 2 + seed % 2}
        array = zarr.create_array(path := "a.zarr", shape=shape, dtype=dtype, **layout)
        array[written] = values[written]
        expected = array[...]
    else:
        image = nibabel.Nifti1Image(values, np.eye(4))
        image.header.set_slope_inter(random.choice([1, 0.25, -3.3]), random.choice([0, -1024]))
        nibabel.save(image, path := random.choice(["a.nii", "a.nii.gz"]))
        expected = nibabel.load(path).get_fdata()
    volumes = find_volumes(path, patch=patch)
    readers = [Patches(volumes), Patches(volumes, gzip_chunks.open_gzip_chunks)]
    for reader in [*readers, Patches(as_npy(volumes, "cache"))]:
        for key in [(0, 1), (0, 2)]:
            box = volumes.arrays[0][0].region(volumes.place(key)[1], patch)
            np.testing.assert_allclose(reader[key][0][0], expected[box], 1e-6)


NAN = np.nan
ENCODED = [  # The values are those that xarray gives.
    ("f4", [1, 1e20], {"_FillValue": np.float32(1e20)}, [1, NAN]),
    ("f8", [1, 9.96921e36], {"_FillValue": [9.96921e36]}, [1, NAN]),
    ("i4", [1, -(2**31) + 1], {"_FillValue": -(2**31) + 1}, [1, NAN]),
    ("i2", [1, -9, -8, 4], {"missing_value": [-9, -8]}, [1, NAN, NAN, 4]),
    ("i1", [-2, -1], {"_Unsigned": np.bytes_("true"), "_FillValue": np.int8(-1)}, [254, NAN]),
    ("u1", [1, 255], {"_Unsigned": "false"}, [1, -1]),
    (">i2", [4, -1], {"scale_factor": [0.5], "add_offset": 10, "_FillValue": -1}, [12, NAN]),
]


@pytest.mark.parametrize(("dtype", "stored", "attributes", "meant"), ENCODED)
def test_attributes_are_applied_as_xarray_applies_them(dtype, stored, attributes, meant):
    save("a.nc", attributes, image=np.resize(stored, CUBE.shape).astype(dtype))
    for got in (whole(find_volumes("a.nc", patch=8)), copied("a.nc")):
        np.testing.assert_array_equal(got, np.resize(meant, CUBE.shape))


def test_every_way_to_read_applies_them():
    with h5py.File("a.nc", "w") as file:
        array = file.create_dataset("image", data=CUBE % 5, compression="gzip")
        array.attrs.update(scale_factor=0.5, _FillValue=4)
    folder = prepared("patches", Path("a.nc"), ReadOptions(patch=(4, 4, 4)), 8)
    np.testing.assert_array_equal(
        np.unique(np.load(folder / "reference.npy")), [0, 0.5, 1, 1.5, NAN]
    )
    ways = {"reopen", "raw-chunks", "shared-ram", "several-patches", "blosc2", "nibabel"}
    for name in ways & set(runnable("patches")):
        assert verdict("patches", name, folder) == ("ok", ""), name


@pytest.mark.parametrize(
    ("version", "fill", "attributes", "hidden"),
    [
        (2, 3, {"_ARRAY_DIMENSIONS": list("zyx")}, [3]),
        (2, 0, {"_ARRAY_DIMENSIONS": list("zyx")}, []),
        (2, 3, {}, []),
        (3, 0, {"_FillValue": base64.b64encode(struct.pack("<d", 2)).decode()}, [2]),
    ],
)
def test_a_zarr_fill_value_hides_only_what_xarray_marked(version, fill, attributes, hidden):
    options = {"zarr_format": version, "fill_value": fill, "attributes": attributes}
    zarr.create_array("a.zarr", data=(CUBE % 5).astype("f4"), **options)
    assert np.array_equal(np.isnan(copied("a.zarr", None)), np.isin(CUBE % 5, hidden))


@pytest.mark.parametrize(
    ("late", "cause"),
    [
        (1.7e9 + CUBE / 4, "same number in float32"),
        (1000 + CUBE * 1e-5, "same number in float32"),
        (np.where(CUBE == 512, 123456789.0, 1), "would change 123456789"),
        (np.where(CUBE == 512, 2**40 + 1, 1), "would change 1099511627777"),
        (CUBE * 1e300, "infinite"),
    ],
)
def test_what_float32_would_lose_in_a_later_volume_is_asked_about(late, cause):
    save("scans/a.h5", image=CUBE / 7)
    save("scans/b.h5", image=late)
    volumes, question = find_volumes("scans", patch=8), rf"b\.h5.*{cause}.*"
    for read in (lambda: Patches(volumes)[1, 0], lambda: as_npy(volumes, "cache")):
        with pytest.raises(DataError, match=question + "`allow_rounding=True`"):
            read()
    with pytest.raises(UserError, match=question + "--allow-rounding"):
        prepared("patches", Path("scans"), ReadOptions(), 8)
    assert len(as_npy(find_volumes("scans", patch=8, allow_rounding=True), "cache")) == 2


def test_a_plateau_of_an_ordinary_field_is_no_question():
    field = np.tanh(np.linspace(-12, 12, 32 * 64)).reshape(32, 8, 8)
    save("a.h5", image=field)
    dataset = Patches(find_volumes("a.h5", patch=(4, 8, 8)))
    assert max(dataset[0, seed][0].max() for seed in range(60)) == 1


def test_links_are_followed_and_each_array_counts_once():
    save("part.bin", image=CUBE + 1, back=h5py.ExternalLink("all.h5", "/"))
    links = {"b": h5py.ExternalLink("part.bin", "/"), "latest": h5py.SoftLink("/a")}
    save("all.h5", **{"a/image": CUBE, "raw": CUBE, "c/image": h5py.SoftLink("/raw")}, **links)
    assert names("all.h5", "image") == ["a/image", "b/image", "c/image"]
    Path("part.bin").unlink()
    with pytest.raises(DataError, match=r"all\.h5: 'b' links to .*part\.bin, which is missing"):
        names("all.h5", "image")


def test_a_copy_follows_the_files_behind_a_dataset():
    save_virtual("inner.h5", "source.h5")
    save_virtual("virtual.h5", "inner.h5")
    save("linked.h5", image=h5py.ExternalLink("source.h5", "image"))
    CUBE.tofile("raw.bin")
    with h5py.File("raw.h5", "w") as file:
        file.create_dataset("image", CUBE.shape, "i2", external="raw.bin")
    for values in (CUBE, CUBE + 1):
        save("source.h5", image=values)
        values.tofile("raw.bin")
        for name in ("virtual.h5", "linked.h5", "raw.h5"):
            assert np.array_equal(copied(name), values), name
    save("source.h5", renamed=CUBE)
    CUBE[:4].tofile("raw.bin")
    for name, cause in [("virtual.h5", "'image' of .*source.h5"), ("raw.h5", "raw.bin")]:
        with pytest.raises(DataError, match=f"{name}: .*{cause}, which is missing"):
            copied(name)


def test_a_virtual_dataset_is_read_after_a_move():
    save("here/source.h5", image=CUBE)
    save_virtual("here/v.h5", str(Path("here/source.h5").absolute()))
    shutil.move("here", "there")
    assert np.array_equal(copied("there/v.h5"), CUBE)


@pytest.mark.parametrize("version", [2, 3])
def test_consolidated_metadata_is_not_trusted(version):
    zarr.open_group("a.zarr", mode="w", zarr_format=version).create_array("a/image", data=CUBE)
    for path in ("a", None):
        zarr.consolidate_metadata("a.zarr", path)
    for name in ("a/image", "a/b/image"):
        options = {"name": name, "overwrite": True, "zarr_format": version}
        zarr.create_array("a.zarr", data=np.full(CUBE.shape, 0.5, "f4"), **options)
    assert names("a.zarr", "image") == ["a/b/image", "a/image"]
    assert copied("a.zarr", "a/image").max() == 0.5


def test_an_ome_plate_has_images_with_levels_and_labels():
    plate = zarr.open_group("plate.zarr", mode="w")
    for name in ("A/1/0", "A/2/0", "A/1/0/labels/cells", "A/2/0/labels/cells"):
        levels = {"multiscales": [{"datasets": [{"path": "0"}, {"path": "1"}]}]}
        group = plate.create_group(name, attributes={"ome": levels})
        group.create_array("0", data=CUBE)
        group.create_array("1", data=CUBE[::2, ::2, ::2])
    assert names("plate.zarr") == names("plate.zarr", "0") == ["A/1/0/0", "A/2/0/0"]
    assert names("plate.zarr/A/1/0") == ["0"]
    paired = names("plate.zarr", "1", mask="labels/cells/1")
    assert paired[2:] == ["A/2/0/1", "A/2/0/labels/cells/1"]


def test_a_key_is_a_whole_word_of_a_nifti_path():
    for name in ("c_t1", "c_t1ce", "c_t1_gd", "c_t10", "c_pet1", "c_seg", "img001", "label001"):
        nibabel.save(nibabel.Nifti1Image(CUBE, np.eye(4)), f"{name}.nii")
    assert names(".", "t1", mask="seg") == ["c_t1.nii", "c_seg.nii"]
    assert names(".", "img", mask="label") == ["img001.nii", "label001.nii"]
    assert len(names(".", "_t1*")) == 4
    with pytest.raises(DataError, match="no path has 'lab' as a whole word"):
        names(".", "lab")


def test_a_mask_in_another_orientation_is_asked_about():
    nibabel.save(nibabel.Nifti1Image(CUBE, np.eye(4)), "ct.nii")
    nibabel.save(nibabel.Nifti1Image(CUBE, np.diag([-1, 1, 1, 1])), "seg.nii")
    with pytest.raises(DataError, match=r"seg\.nii: .*LAS.*RAS.*`ignore_affine=True`"):
        names(".", "ct", mask="seg")
    assert names(".", "ct", mask="seg", ignore_affine=True) == ["ct.nii", "seg.nii"]


def test_raw_chunks_that_are_unwritten_or_unfiltered_are_no_damage():
    with h5py.File("a.h5", "w") as file:
        for name in ("empty", "plain"):
            layout = {"chunks": CUBE.shape, "compression": "gzip", "fillvalue": 7}
            file.create_dataset(name, CUBE.shape, "i2", **layout)
        file["plain"].id.write_direct_chunk((0, 0, 0), CUBE.tobytes(), filter_mask=1)
    for name, values in [("empty", 7), ("plain", CUBE)]:
        assert (whole(find_volumes("a.h5", name, 8), gzip_chunks.open_gzip_chunks) == values).all()


def test_a_codec_that_tensorstore_lacks_is_read_from_a_copy():
    stores = pytest.importorskip("loaderbench.kit.tensorstores")
    zarr.create_array("a.zarr", data=CUBE, zarr_format=2, compressors={"id": "lzma"})
    volumes = stores.for_tensorstore(found := find_volumes("a.zarr", patch=8), "cache")
    assert np.array_equal(whole(volumes, stores.TensorStoreArray), CUBE)
    with pytest.raises(DataError, match=r"^(?!.*damaged).*a\.zarr.*lzma"):
        whole(found, stores.TensorStoreArray)


def test_classic_netcdf_is_named():
    Path("a.nc").write_bytes(b"CDF\x01" + bytes(28))
    with pytest.raises(DataError, match=r"a\.nc: it is classic NetCDF.*nccopy"):
        find_volumes("a.nc")
