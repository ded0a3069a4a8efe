"""The classes and the splits of a user's folders."""

from pathlib import Path

import pytest
from PIL import Image
from support import cli, workload_for

from loaderbench.kit import DataError, find_images
from loaderbench.kit.remote import find_remote_images

pytestmark = pytest.mark.filterwarnings("ignore")


def save(names):
    for name in names.split():
        (path := Path("data", name)).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4)).save(path) if path.suffix == ".jpg" else path.write_text("x")


@pytest.mark.parametrize(
    "names",
    [
        "cat/1.jpg cat/more/2.jpg dog/3.jpg",
        "cat/1.jpg cat/more/2.jpg",
        "a/x/1.jpg a-b/2.jpg B/3.jpg",
        "cat/1.jpg cow/notes.md dog/2.jpg",
        "cat/1.jpg dog/2.jpg preview.jpg",
        "bullet_train/1.jpg test_tube/test.jpg test_tube/2.jpg train/3.jpg",
        "cat/images/1.jpg dog/images/2.jpg",
    ],
)
def test_labels_are_those_of_image_folder(names):
    from torchvision.datasets import ImageFolder

    save(names)
    theirs = ImageFolder(Path("data").absolute(), allow_empty=True).samples
    assert sorted(zip(*find_images("data"), strict=True)) == sorted(theirs)


def test_a_folder_that_only_wraps_the_classes_is_none():
    save("train/cat/1.jpg train/dog/2.jpg")
    assert find_images("data")[1].tolist() == [0, 1]


@pytest.mark.parametrize("find", [find_images, find_remote_images])
@pytest.mark.parametrize(
    "names",
    [
        "train/cat/1.jpg train/dog/2.jpg val/cat/3.jpg val/dog/4.jpg",
        "images/train2017/1.jpg images/val2017/2.jpg",
        "seg_train/1.jpg seg_test/2.jpg",
        "cat/Training/1.jpg cat/Testing/2.jpg dog/Training/3.jpg",
        "lernen/cat/1.jpg lernen/dog/2.jpg prüfen/cat/3.jpg prüfen/dog/4.jpg",
        "train_01.jpg test_01.jpg",
        "1.jpg 2.jpg thumbnails/1.jpg",
    ],
)
def test_a_folder_of_several_parts_is_read_only_on_request(names, find):
    save(names)
    with pytest.raises(DataError, match=r"data: .*`whole=True`"):
        find("data")
    assert len(find("data", whole=True)[0]) == len(names.split())


def test_run_asks_which_split():
    save("train/cat/1.jpg val/cat/2.jpg")
    assert "train/ beside val/" in cli("run", "--data", "data", code=2).stderr


@pytest.mark.parametrize(
    ("names", "workload"),
    [("a.wav a.txt b.WAV b.txt", "clips"), ("train.bin input.txt", "tokens"), ("a.csv", "rows")],
)
def test_the_commonest_kind_of_file_chooses_the_comparison(names, workload):
    save(names)
    first = Path("data", names.split()[0])
    assert workload_for(Path("data")) == workload_for(first) == workload
