"""Data sets as users have them, which share no constant with the suite's generated ones.

Each function writes one, and returns its PATH and the samples that a right recipe gives, as pairs
of a label and the values.
"""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from loaderbench.kit.images import MEAN, STD

CLASSES = ["ants", "bées [1]", "crabs 100%"]
COUNT = 11
LINES = ["café", "", "猫の写真 🐈", "x" * 5000, "a.jpg", "  padded\t", "שלום", "a.jpg", "é" * 700]


def _places(root, suffixes):
    for number in range(COUNT):
        label = number % len(CLASSES)
        folder = Path(root, CLASSES[label])
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".DS_Store").write_bytes(b"junk")
        yield number, label, folder / f"{number} copy{suffixes[number % len(suffixes)]}"


def lines(root):
    path = Path(root, "captions.txt")
    path.write_bytes("\r\n".join([*LINES, "", ""]).encode("utf-8-sig"))
    return path, LINES


def _array(number, shape=(2, 300, 7)):
    return np.random.default_rng(number).normal(size=shape) * 1000


def plain_arrays(root):
    samples = []
    for number, label, path in _places(root, [".npy"]):
        np.save(path, _array(number))
        samples.append((label, _array(number).astype(np.float32)))
    return root, samples


def arrays(root):
    """Of several dtypes and byte orders, with an npz, a larger one and a file of labels."""
    samples = []
    for number, label, path in _places(root, [".npy", ".npy", ".npy", ".npz"]):
        values = _array(number).astype(["i2", "f8", ">f4", "f2", "i4"][number % 5])
        samples.append((label, values.astype(np.float32)))
        stored = np.pad(values, 1) if number == 4 else np.asfortranarray(values)
        np.savez(path, anything=stored) if path.suffix == ".npz" else np.save(path, stored)
    np.save(Path(root, "labels.npy"), np.arange(COUNT))
    return root, samples


def tables(root):
    samples = []
    for number, label, path in _places(root, [".csv"]):
        values = np.random.default_rng(number).integers(1000, size=(3, 4)).astype(float)
        if number % 2:
            values = values / -4
        if number == 6:
            values[1, 2] = np.nan
        rows = [";".join("" if np.isnan(v) else f"{v:g}" for v in row) for row in values]
        text = "\r\n".join(["a;b;c;d", *rows, ""])
        path.write_bytes((text.replace(".", ",") if number == 5 else text).encode("utf-8-sig"))
        samples.append((label, values.astype(np.float32)))
    Path(root, "README.txt").write_text("Readings from the roof.")
    return root, samples


def table_of_rows(root):
    """As pandas saves a frame with its index and a column of dates."""
    values = np.random.default_rng(0).integers(-999, 999, size=(COUNT, 3)) / 8
    rows = [f"{n},2024-01-{n + 1:02},{','.join(map(str, row))}" for n, row in enumerate(values)]
    Path(root, "big.csv").write_text("\n".join([",date,a,b,c", *rows, ""]))
    return root, [(0, row.astype(np.float32)) for row in values]


def _picture(number, size):
    cells = np.random.default_rng(number).integers(256, size=(4, 5, 3), dtype=np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def raw_images(root):
    """With a grey, a rotated, a CMYK and a 16-bit one. The values are uint8."""
    samples = []
    for number, label, path in _places(root, [".JPG", ".jpeg", ".png", ".jpg", ".bmp"]):
        shown = _picture(number, (150 + 70 * number, 600 - 30 * number))
        exif, stored = Image.Exif(), shown
        if number == 0:
            exif[0x0112], stored = 6, shown.transpose(Image.Transpose.ROTATE_90)
        elif number == 1:
            shown = stored = shown.convert("L")
        elif number == 2:
            shown = shown.convert("L")
            stored = Image.fromarray(np.asarray(shown).astype(np.uint16) * 257)
        elif number == 3:
            stored = shown.convert("CMYK")
        stored.save(path, quality=98, exif=exif)
        small = shown.convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
        samples.append((label, np.asarray(small).transpose(2, 0, 1)))
    return root, samples


def images(root):
    mean, std = (np.reshape(values, (3, 1, 1)) for values in (MEAN, STD))
    return root, [(label, (x / 255 - mean) / std) for label, x in raw_images(root)[1]]


def scenes(root):
    """`thermal` rises from left to right, and `mask` marks its upper half with the sample's id."""
    samples = []
    for number, label, path in _places(root, [".npz"]):
        height, width = 90 + number, 130 - number
        thermal = np.tile(np.linspace(0, 1, width), (height, 1))
        photo = np.moveaxis(np.asarray(_picture(number, (width, height))), -1, 0)
        mask = np.where(thermal > 0.5, 1000 + number, 0)
        np.savez_compressed(path, thermal=thermal, photo=photo, mask=mask, exposure=np.ones(2))
        samples.append((label, 1000 + number))
    return root, samples


def maps(root):
    """Red rises to the right, green rises downwards, and blue is 20 times the sample's number."""
    samples = []
    for number, label, path in _places(root, [".JPG", ".png", ".jpeg"]):
        green, red = np.mgrid[0 : 255 : (300 + number) * 1j, 0:255:500j]
        photo = Image.fromarray(np.dstack([red, green, red * 0 + 20 * number]).astype(np.uint8))
        exif = Image.Exif()
        if number == 0:
            exif[0x0112], photo = 6, photo.transpose(Image.Transpose.ROTATE_90)
        photo.save(path, quality=98, exif=exif)
        samples.append((label, number))
    return root, samples


def corpus(root):
    """In three formats, with ids beyond 16 bits. A sample's label is its number."""
    Path(root).mkdir(exist_ok=True)
    ids = np.random.default_rng(0).integers(150_000, size=COUNT * 2048 + 700)
    first, second, third = np.split(ids, [5000, 15_000])
    documents = [json.dumps({"input_ids": one.tolist()}) for one in np.split(first, [3, 4000])]
    Path(root, "a.jsonl").write_text("\n".join(documents))
    pq.write_table(pa.table({"input_ids": np.split(second, [77])}), Path(root, "b.parquet"))
    np.save(Path(root, "c.npy"), third)
    return root, list(enumerate(ids[: COUNT * 2048].reshape(COUNT, -1)))


def sounds(root):
    """Stereo at 44.1 kHz. Sample `t` is `(t + 1) / 2**18`, and the first file is short."""
    soundfile, samples = pytest.importorskip("soundfile"), []
    Path(root).mkdir(exist_ok=True)
    for number, label, path in _places(root, [".wav", ".FLAC"]):
        ramp = np.arange(1, 1 + (100_000 + number if number else 900)) / 2**18
        soundfile.write(path, np.stack([ramp + 0.25, ramp - 0.25], 1), 44_100, "PCM_24")
        samples.append((label, min(len(ramp), 16_000)))
    return root, samples


def videos(root):
    """At 25 frames a second. Frame `t` has the grey level `4 * t`, and the first file is short."""
    av, samples = pytest.importorskip("av"), []
    Path(root).mkdir(exist_ok=True)
    for number, label, path in _places(root, [".mp4", ".mkv", ".MOV"]):
        count = 50 + number if number else 7
        with av.open(str(path), "w") as file:
            stream = file.add_stream("libx264", 25, {"g": "12", "crf": "5"})
            stream.width, stream.height = 64, 48 + 16 * (number % 2)
            for level in range(0, 4 * count, 4):
                grey = np.full((stream.height, 64, 3), level, np.uint8)
                file.mux(stream.encode(av.VideoFrame.from_ndarray(grey, format="rgb24")))
            file.mux(stream.encode())
        samples.append((label, min(count, 16)))
    return root, samples


def volumes(root):
    """Each voxel holds its own place."""
    h5py = pytest.importorskip("h5py")
    Path(root).mkdir(exist_ok=True)
    for number in range(3):
        image = np.arange(70 * 66 * 65, dtype=">i4").reshape(70, 66, 65)
        with h5py.File(Path(root, f"scan [{number}].HDF5"), "w") as file:
            file.create_dataset("ct/values", data=image, compression="gzip", shuffle=True)
    return root, [(number, image[:64, :64, :64]) for number in range(3)]
