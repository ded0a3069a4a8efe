"""The baseline keeps its figure on files that it partly misreads."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import cli, prepared, sets, verdict
from test_user_files import picture, rotated

from loaderbench import workloads
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.suite.screening import screened
from loaderbench.workloads.base import Manifest

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def data_folder(empty_folder):
    Path("data").mkdir()


def screen(name):
    workload = workloads.get(name)
    folder = screened(workload, prepared(workload.name, Path("data"), ReadOptions(), 100))
    manifest = Manifest.load(folder)
    assert verdict(name, workload.baseline, folder) == ("ok", "")
    return [Path(path).name for path in manifest.paths], manifest.notes[1:]


def test_one_rotated_photo_is_named_and_left_out_so_that_rows_have_ratios():
    rotated("data/phone.jpg")
    for number in range(4):
        picture().save(f"data/{number}.jpg")
    options = sets(strategy="pillow,threaded", workers=0, seconds=0)
    shown = cli("run", "images", "--data", "data", *options, "--json", "out.json").stdout
    assert "Misread by pillow: phone.jpg: it ignores the EXIF rotation" in shown
    assert "The baseline, pillow, misreads 1 of 5 files. They are left out" in shown
    rows = {row["strategy"]: row for row in json.loads(Path("out.json").read_text())["rows"]}
    assert {
        name: (r["status"], r["baseline"], r["params"]["items"]) for name, r in rows.items()
    } == {
        "pillow": ("ok", True, 4),
        "threaded": ("ok", False, 4),
    }


def test_where_most_photos_are_rotated_a_corrected_baseline_reads_them_all():
    picture().save("data/c.jpg")
    for name in "ab":
        rotated(f"data/{name}.jpg")
    names, notes = screen("images")
    assert names == ["a.jpg", "b.jpg", "c.jpg"]
    assert "2 of 3 files. That is most of them" in notes[0]
    assert "with a correction: it turns photos upright" in notes[0]


@pytest.mark.parametrize(
    ("odd", "left"), [("a", ["b.csv", "c.csv"]), ("ab", ["a.csv", "b.csv", "c.csv"])]
)
def test_tables_that_loadtxt_refuses(odd, left):
    for name in "abc":
        Path(f"data/{name}.csv").write_text("1,5;;3\n" if name in odd else "1.5;2;3\n")
    names, notes = screen("text")
    assert names == left
    assert notes[1].endswith("a.csv: it cannot read decimal commas")


def test_arrays_that_the_baseline_reads_rightly_are_all_kept():
    np.save("data/a.npy", np.ones(3, ">f4"))
    np.savez("data/b.npz", np.ones(3))
    assert screen("arrays") == (["a.npy", "b.npz"], [])
