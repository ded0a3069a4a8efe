"""Users' folders, images and arrays: ordinary files read as clean ones do."""

import io
import json
import os
import pickle
import struct
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import cli, prepared, runnable, sets, verdict, workload_for

from loaderbench.common.errors import UserError
from loaderbench.kit import DataError, borrow_npy, find_arrays, find_images
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.row_files import find_rows
from loaderbench.suite import user_data
from loaderbench.suite.request import Request
from loaderbench.workloads import scan
from loaderbench.workloads.base import Manifest

pytestmark = pytest.mark.filterwarnings("ignore")
DATA = Path("data")


@pytest.fixture(autouse=True)
def data_folder(empty_folder):
    DATA.mkdir()


def prepare(workload, source=DATA, **options):
    folder = prepared(workload, source, ReadOptions(**options), 100)
    manifest = Manifest.load(folder)
    names = [os.path.relpath(path, manifest.root) for path in manifest.paths]
    return folder, manifest, dict(zip(names, np.load(folder / "reference.npy"), strict=True))


def picture(size=(320, 260)):
    cells = np.random.default_rng(0).integers(256, size=(5, 6, 3), dtype=np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture().transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, quality=98)


def rotated_in_xmp(path):
    packet = b'http://ns.adobe.com/xap/1.0/\0<rdf:Description tiff:Orientation="6"/>'
    segment = b"\xff\xe1" + struct.pack(">H", len(packet) + 2) + packet
    picture().transpose(Image.Transpose.ROTATE_90).save(path, quality=98)
    path.write_bytes(path.read_bytes()[:20] + segment + path.read_bytes()[20:])


GREY = picture().convert("L")
PALETTE = picture().quantize(256, dither=Image.Dither.NONE)
IMAGES = {
    "progressive.jpg": (lambda p: picture().save(p, progressive=True, quality=98), picture()),
    "grey.jpg": (lambda p: GREY.save(p, quality=98), GREY),
    "cmyk.jpg": (lambda p: picture().convert("CMYK").save(p, quality=98), picture()),
    "rotated.jpg": (rotated, picture()),
    "bad-exif.jpg": (lambda p: picture().save(p, exif=b"Exif\0\0junkjunk", quality=98), picture()),
    "xmp.jpg": (rotated_in_xmp, picture()),
    "moving.gif": (lambda p: PALETTE.save(p, save_all=True, append_images=[GREY]), PALETTE),
    "new.avif": (
        lambda p: picture().save(p, quality=100, subsampling="4:4:4", speed=10),
        picture(),
    ),
    "plain.ppm": (picture().save, picture()),
    "rotated.tiff": (lambda p: picture().transpose(2).save(p, tiffinfo={0x0112: 6}), picture()),
    "palette.png": (PALETTE.save, PALETTE.convert("RGB")),
    "alpha.png": (Image.merge("RGBA", (*picture().split(), GREY)).save, picture()),
    "deep.png": (Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257).save, GREY),
    "lossless.webp": (lambda p: picture().save(p, lossless=True), picture()),
    "plain.bmp": (picture().save, picture()),
    "plain.tiff": (picture().save, picture()),
    "really-png.jpg": (lambda p: picture().save(p, format="PNG"), picture()),
    "tiny.png": (picture((90, 60)).save, picture((90, 60))),
}


def assert_no_silent_misread(workload, folder, name, must_pass):
    for strategy in runnable(workload):
        if strategy != "gc-collect":
            status, reason = verdict(workload, strategy, folder)
            assert status == "ok" or (name in reason and strategy not in must_pass), (
                strategy,
                reason,
            )


@pytest.mark.parametrize("name", IMAGES)
def test_image_gives_the_values_of_a_clean_one(name):
    save, clean = IMAGES[name]
    if Path(name).suffix not in Image.registered_extensions():
        pytest.skip("this Pillow lacks the format")
    save(DATA / name)
    folder, _, reference = prepare("images")
    expected = np.asarray(clean.convert("RGB").resize((224, 224), Image.Resampling.BILINEAR))
    assert np.abs(reference[name] - expected.transpose(2, 0, 1).astype(int)).mean() < 1.5
    assert_no_silent_misread("images", folder, name, {"pillow-uint8", "threaded"})


@pytest.mark.parametrize(
    ("name", "dtype", "low", "step"),
    [
        ("scan.png", "u2", 0, 16),
        ("deep.tif", "i1", -128, 1),
        ("deep.tif", "i2", -1024, 8),
        ("deep.tif", "u4", 0, 2**24),
        ("deep.tif", "f4", -0.5, 1 / 256),
    ],
)
def test_an_image_that_does_not_say_which_value_is_white_is_asked_about(
    name, dtype, low, step, monkeypatch
):
    import cv2

    from loaderbench.kit.decode import decode_image

    ramp = np.tile(np.arange(256), (8, 1))
    path = f"data/{name}"
    assert cv2.imwrite(path, (ramp * step + low).astype(dtype))
    question = f"{name}: its values lie from .* set LOADERBENCH_PIXEL_RANGE"
    with pytest.raises(DataError, match=question):
        decode_image(path, 8)
    with pytest.raises(UserError, match=question):
        prepare("images")
    monkeypatch.setenv("LOADERBENCH_PIXEL_RANGE", f"{low},{low + 255 * step}")
    np.testing.assert_array_equal(decode_image(path, 8)[..., 0], ramp)
    assert verdict("images", "threaded", prepare("images")[0]) == ("ok", "")


def test_twelve_bits_of_colour_are_refused_and_sixteen_are_read():
    import cv2

    from loaderbench.kit.decode import decode_image

    ramp = np.tile(np.arange(256, dtype="u2")[:, None], (8, 1, 3))
    assert cv2.imwrite("full.png", ramp * 257) and cv2.imwrite("scan.png", ramp * 16)
    np.testing.assert_array_equal(decode_image("full.png", 8), ramp)
    with pytest.raises(DataError, match="does not say which is white"):
        decode_image("scan.png", 8)


def test_files_of_other_kinds_are_counted():
    for name in ("a.HEIC", "b.heic", "c.raw", "LICENSE"):
        (DATA / name).write_bytes(b"x")
    counts = "passed over: 2 .heic, 1 .raw, 1 with no extension."
    with pytest.raises(UserError, match=counts):
        prepare("images")
    with pytest.raises(UserError, match=counts):
        workload_for(DATA)
    with pytest.raises(DataError, match=counts):
        find_images(DATA)
    picture().save(DATA / "one.jpg")
    assert counts in prepare("images")[1].notes[-1]
    with pytest.warns(UserWarning, match=counts):
        find_images(DATA)


def test_reading_an_image_leaves_a_borrowed_array_alone():
    from loaderbench.kit.decode import read_image

    np.save("depth.npy", np.arange(10_000.0))  # so large that the image would fit in its buffer
    picture().save("a.jpg")
    depth = borrow_npy("depth.npy")
    read_image("a.jpg", (8, 8))
    np.testing.assert_array_equal(depth, np.arange(10_000))


def test_the_usual_recipe_is_wrong_on_rotated_photos_and_opencv_is_right():
    rotated(DATA / "phone.jpg")
    folder, *_ = prepare("images")
    assert verdict("images", "pillow", folder)[0] == "wrong"
    assert verdict("images", "opencv", folder)[0] == "ok"


def test_bad_images_are_listed_and_left_out():
    picture().save(DATA / "good.jpg")
    (DATA / "cut.jpg").write_bytes((DATA / "good.jpg").read_bytes()[:2000])
    (DATA / "empty.png").touch()
    (DATA / "page.jpg").write_text("<html>404</html>")
    (DATA / "dangling.jpg").symlink_to("nowhere")
    os.mkfifo(DATA / "pipe.jpg")
    png = io.BytesIO()
    picture().save(png, "PNG")
    chunk = b"IHDR" + struct.pack(">II", 60_000, 60_000) + png.getvalue()[24:29]
    bomb = png.getvalue()[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + png.getvalue()[33:]
    (DATA / "bomb.png").write_bytes(bomb)
    _, manifest, reference = prepare("images")
    causes = dict(line.split(": ", 1) for line in manifest.left_out)
    assert list(reference) == ["good.jpg"]
    assert set(causes) == {
        "cut.jpg",
        "empty.png",
        "page.jpg",
        "dangling.jpg",
        "pipe.jpg",
        "bomb.png",
    }
    assert "truncated" in causes["cut.jpg"]
    assert "80,000,000 pixels" in causes["bomb.png"]


def test_awkward_folder_end_to_end():
    names = ["cats/a b.JPG", "cats/żółć/猫.jpeg", "dogs [bold]/=x.Png"]
    for name in names:
        (DATA / name).parent.mkdir(exist_ok=True)
        picture().save(DATA / name)
    for stray in (".DS_Store", "._x.jpg", "Thumbs.db"):
        (DATA / "cats" / stray).write_bytes(b"junk")
    Path("elsewhere").mkdir()
    picture().save("elsewhere/far.jpg")
    (DATA / "linked").symlink_to("../elsewhere")
    (DATA / "cats/loop").symlink_to("..")
    (DATA / "self").symlink_to("self")
    (DATA / os.fsdecode(b"[red]\x1b\xff.jpg")).touch()
    folder, _, reference = prepare("images")
    assert list(reference) == [*names, "linked/far.jpg"]
    assert np.load(folder / "labels.npy").tolist() == [0, 0, 1, 2]

    def snapshot():
        return {path: path.lstat().st_mtime_ns for path in DATA.rglob("*")}

    before = snapshot()
    DATA.chmod(0o555)
    options = sets(strategy="pillow-uint8", workers=0, seconds=0)
    shown = cli("run", "--data", DATA, *options, "--json", "out.json").stdout
    assert "a seeded sample of 4 of 5 files" in shown
    assert r"Left out: [red]\x1b\udcff.jpg: it is empty" in shown
    assert [row["status"] for row in json.loads(Path("out.json").read_text())["rows"]] == ["ok"]
    assert snapshot() == before
    assert str(Path.cwd()) not in next(Path("results").rglob("*.jsonl")).read_text()


def test_a_single_file_and_a_changed_file():
    np.save(DATA / "one.npy", np.zeros(3))
    assert prepare("arrays", DATA / "one.npy")[2]["one.npy"].tolist() == [0, 0, 0]
    np.save(DATA / "one.npy", np.ones(4))
    assert prepare("arrays", DATA / "one.npy")[2]["one.npy"].tolist() == [1, 1, 1, 1]


def test_scan_takes_a_seeded_sample_in_bounded_memory():
    for n in range(20_000):
        (DATA / f"{n}.jpg").touch()
    tracemalloc.start()
    found = scan.look_into(DATA, {".jpg": 50}).sample(frozenset({".jpg"}), 50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.found, len(found.sample), peak < 200_000) == (20_000, 50, True)
    moved = scan.look_into(DATA.rename("moved"), {".jpg": 90}).sample(frozenset({".jpg"}), 50)
    assert [Path(p).name for p in moved.sample] == [Path(p).name for p in found.sample]


def test_the_folder_is_walked_once_for_the_choice_and_for_every_comparison(monkeypatch):
    for n in range(4):
        Image.new("RGB", (8, 8), n).save(DATA / f"{n}.png")
    np.save(DATA / "other.npy", np.zeros(3))
    walks, walk = [], scan.walk
    monkeypatch.setattr(scan, "walk", lambda *given: walks.append(given[0]) or walk(*given))
    monkeypatch.setattr(user_data, "screened", lambda _, folder: folder)
    for names, expected in (([], ["images"]), (["train-images", "rows"], ["train-images", "rows"])):
        files = user_data.look_into(DATA, names, Request(), ReadOptions())
        folders = user_data.prepare(files, Request()).own_data
        assert list(folders) == expected
        assert "1 .npy" in Manifest.load(Path(folders[expected[0]])).notes[-1]
    assert len(walks) == 2


VALUES = np.arange(60).reshape(3, 4, 5)
DTYPES = ["i1", "u1", "u2", "i4", "u8", "f2", "f4", "f8", "longdouble", "c8", ">f4", ">i2", "bool"]


@pytest.mark.parametrize("kind", [*DTYPES, "fortran", "npz", "compressed", "nan"])
def test_array_gives_the_values_of_a_clean_one(kind):
    values = VALUES % 2 if kind == "bool" else VALUES
    name = "odd.npz" if kind in ("npz", "compressed") else "odd.npy"
    if kind == "nan":
        values = np.where(VALUES % 7, VALUES, [np.nan, np.inf, -np.inf, np.nan, 0])
    save = {"npz": np.savez, "compressed": np.savez_compressed}.get(kind, np.save)
    stored = np.asfortranarray(values) if kind == "fortran" else values
    save(DATA / name, stored.astype(kind) if kind in DTYPES else stored)
    folder, _, reference = prepare("arrays")
    np.testing.assert_array_equal(reference[name], values)
    assert_no_silent_misread("arrays", folder, name, {"np-load", "packed-mmap", "preloaded"})


@pytest.mark.parametrize("name", ["fields.npy", "fields.npz"])
def test_a_structured_array_gives_its_numeric_fields(name):
    dtype = [("id", "U2"), ("温度", ">f8"), ("day", "M8[D]"), ("xy", "i2", 2)]
    table = np.array([("a", 1.5, 0, (2, 3)), ("b", -4, 1, (5, 6))], dtype)
    (np.save if name.endswith("npy") else np.savez)(DATA / name, table)
    folder, manifest, reference = prepare("arrays")
    assert reference[name].tolist() == [[1.5, 2, 3], [-4, 5, 6]]
    assert "left out the fields that hold no numbers: 'id', 'day'" in manifest.notes[1]
    with pytest.warns(UserWarning, match="'id', 'day'"):
        assert find_arrays(DATA)[2:] == ((2, 3), np.float32)
    assert_no_silent_misread("arrays", folder, name, {"np-load-torch", "threaded", "packed-mmap"})


def test_differing_shapes_and_dtypes_are_cut_to_the_common_middle():
    np.save(DATA / "a.npy", VALUES.astype("u1"))
    np.save(DATA / "b.npy", np.pad(VALUES + 0.5, 1))
    np.save(DATA / "labels.npy", np.zeros(2))
    folder, manifest, reference = prepare("arrays")
    np.testing.assert_array_equal(reference["b.npy"], VALUES + 0.5)
    assert "cut to 3×4×5" in manifest.notes[1]
    assert manifest.left_out == ["labels.npy: it has 1 axes where most files have 3"]
    assert_no_silent_misread("arrays", folder, ".npy", {"np-load", "packed-mmap", "mmap-torch"})


def test_npz_with_several_arrays_needs_a_key():
    np.savez(DATA / "pair.npz", image=VALUES, mask=VALUES + 1)
    with pytest.raises(UserError, match=r"pair.npz: .*image, mask.*--key"):
        prepare("arrays")
    folder, _, reference = prepare("arrays", key="mask")
    np.testing.assert_array_equal(reference["pair.npz"], VALUES + 1)
    assert verdict("arrays", "np-load", folder) == ("ok", "")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (VALUES + 1j, "imaginary parts"),
        (VALUES + 1.7e9, "same number in float32"),
        (VALUES + 1_700_000_000, "would change 17"),
    ],
)
def test_what_float32_would_lose_is_asked_about(values, cause):
    np.save(DATA / "a.npy", values)
    question = rf"a\.npy: .*{cause}.*"
    for find in (find_arrays, find_rows):
        with pytest.raises(DataError, match=question + "`allow_rounding=True`"):
            find(DATA)
        assert find(DATA, allow_rounding=True)
    with pytest.raises(UserError, match=question + "--allow-rounding"):
        prepare("arrays")


def test_one_small_array_does_not_cut_all_the_others():
    for name, values in {"a": VALUES, "b": VALUES, "c": VALUES[:1]}.items():
        np.save(DATA / name, values)
    with pytest.raises(DataError, match=r"c\.npy: it has the shape \(1, 4, 5\).*crop=True"):
        find_arrays(DATA)
    assert find_arrays(DATA, crop=True)[2] == (1, 4, 5)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_bad_arrays_are_listed_and_nothing_is_unpickled():
    np.save(DATA / "good.npy", VALUES)
    np.save(DATA / "objects.npy", np.array([MakesAFolder()]))
    np.savez(DATA / "objects.npz", np.array([MakesAFolder()]))
    np.save(DATA / "words.npy", np.array(["a"]))
    (DATA / "pickle.npy").write_bytes(pickle.dumps(MakesAFolder()))
    (DATA / "cut.npy").write_bytes((DATA / "good.npy").read_bytes()[:-8])
    (DATA / "cut.npz").write_bytes((DATA / "objects.npz").read_bytes()[:-30])
    (DATA / "header.npy").write_bytes((DATA / "good.npy").read_bytes().replace(b"), }", b"((( "))
    with open(DATA / "huge.npy", "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    _, manifest, reference = prepare("arrays")
    causes = dict(line.split(": ", 1) for line in manifest.left_out)
    assert (list(reference), len(causes)) == (["good.npy"], 8)
    assert "pickled" in causes["objects.npy"]
    assert "over the limit of 1,024 MiB" in causes["huge.npy"]
    assert not Path("unpickled").exists()
