"""The random resized crop, against Pillow and torchvision."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms

from loaderbench.kit import DataError
from loaderbench.kit.codecs import turbojpeg
from loaderbench.kit.crops import decode_crop, random_box, read_random_crop
from loaderbench.kit.images import open_upright

FILES = {
    "444.jpg": ("RGB", {"subsampling": 0}),
    "422.jpg": ("RGB", {"subsampling": 1}),
    "420.jpg": ("RGB", {"subsampling": 2}),
    "progressive.jpg": ("RGB", {"progressive": True}),
    "grey.jpg": ("L", {}),
    "cmyk.jpg": ("CMYK", {}),
    "rotated.jpg": ("RGB", {}),
    "alpha.png": ("RGBA", {}),
}


def saved(name):
    mode, options = FILES[name]
    exif = Image.Exif()
    exif[0x0112] = 6 if name == "rotated.jpg" else 1
    pixels = np.random.default_rng(0).integers(256, size=(101, 147, 3), dtype=np.uint8)
    Image.fromarray(pixels).convert(mode).save(name, exif=exif, **options)
    return name


@pytest.mark.parametrize("name", FILES)
def test_a_crop_has_the_pixels_of_a_whole_decode(name):
    whole = np.asarray(open_upright(saved(name)))
    torch.manual_seed(0)
    for _ in range(60):
        top, left, rows, columns = box = random_box(*whole.shape[:2], scale=(0.0001, 1))
        got = decode_crop(name, lambda *size, box=box: size == whole.shape[:2] and box)
        assert np.array_equal(got, whole[top : top + rows, left : left + columns]), box


@pytest.mark.skipif(not turbojpeg.library(), reason="needs libjpeg-turbo 3")
@pytest.mark.parametrize("name", list(FILES)[:5])
def test_a_plain_jpeg_is_not_decoded_whole(name, monkeypatch):
    monkeypatch.delattr("loaderbench.kit.crops.decode_image")
    assert decode_crop(saved(name), lambda *_: (9, 50, 20, 30)).shape == (20, 30, 3)


@pytest.mark.parametrize("ratio", [(3 / 4, 4 / 3), (20, 30), (0.01, 0.02)])
def test_it_is_torchvisions_crop_under_the_same_seed(ratio):
    theirs = transforms.RandomResizedCrop((32, 48), ratio=ratio)
    picture = open_upright(saved("420.jpg"))
    for seed in range(10):
        torch.manual_seed(seed)
        expected, later = np.asarray(theirs(picture)).transpose(2, 0, 1), torch.rand(1)
        torch.manual_seed(seed)
        got = read_random_crop("420.jpg", (32, 48), ratio=ratio)
        assert (np.abs(got.int().numpy() - expected).max() <= 2, torch.rand(1)) == (True, later)


def test_a_truncated_file_and_a_box_outside_the_picture_are_named():
    with pytest.raises(DataError, match=r"420\.jpg: the box"):
        decode_crop(saved("420.jpg"), lambda rows, columns: (1, 0, rows, columns))
    with open("420.jpg", "r+b") as file:
        file.truncate(3000)
    with pytest.raises(DataError, match=r"420\.jpg: .*truncated"):
        decode_crop("420.jpg", lambda *_: (0, 0, 4, 4))
