"""What earlier releases stored still opens, and what their docs showed still runs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, cli, measured

import loaderbench
from loaderbench.kit import PackedArrays, cache_path
from loaderbench.kit.row_files import find_rows
from loaderbench.report import rows, views

RELEASED = ROOT / "tests/released"


def test_a_strategy_with_no_recipe_runs(monkeypatch):
    monkeypatch.setenv("LOADERBENCH_STRATEGIES", "mine")
    monkeypatch.setenv("PYTHONPATH", str(RELEASED))
    monkeypatch.syspath_prepend(RELEASED)
    found = measured("arrays", strategy="my-way", workers=0, items=8, batch_size=2, seconds=0)
    assert found["my-way"]["status"] == "ok"


def test_its_pickles_and_checkpoints_open():
    load = (
        "import sys, torch; from loaderbench.kit import SharedList; "
        "s = torch.load(sys.argv[1], weights_only=True)['paths']; print(type(s) is SharedList, *s)"
    )
    shown = subprocess.check_output([sys.executable, "-c", load, RELEASED / "checkpoint.pt"])
    assert shown == b"True a.jpg b.jpg\n"
    look = "import pickle, sys; s, d = pickle.load(sys.stdin.buffer); print(s[1], d['dog'], *d)"
    stored = (RELEASED / "shared.pkl").read_bytes()
    done = subprocess.run([sys.executable, "-c", look], input=stored, capture_output=True)
    assert done.stdout == b"b.jpg 0 cat dog\n", done.stderr


def test_its_results_give_the_rows_that_it_printed():
    journals, skipped = views.load(RELEASED / "results")
    printed = json.loads((RELEASED / "run.json").read_text())["rows"]
    assert (skipped, journals[0].header.commit[:7], len(printed)) == ([], "476da08", 2)
    for then, now in zip(printed, rows.of_journals(journals), strict=True):
        assert then.pop("params").items() <= now["params"].items()
        for field, value in then.items():
            assert now[field] == pytest.approx(value), field
    assert len(loaderbench.read_results(RELEASED / "results")) == 2
    assert "0 of 2 cases are worse" in cli("compare", *[RELEASED / "results"] * 2).stdout


def test_its_pack_opens():
    assert [array.tolist() for array in PackedArrays(RELEASED / "ragged.packed")] == [
        [[0, 1]],
        [[0, 1], [2, 3], [4, 5]],
        [[0, 1], [2, 3]],
    ]


@pytest.mark.parametrize("commit", ["0330976", "6adf67f"])
def test_its_copies_open_and_are_renewed_in_their_place(commit):
    shutil.copytree(RELEASED / "copies" / commit, ".", dirs_exist_ok=True)
    os.utime("a.csv", (1, 1))
    table, folder = [[1, 2], [3, 4]], Path("rows").rename(cache_path(".", "rows", ["a.csv"]))
    assert PackedArrays("all.packed")[0].tolist() == np.load(folder / "rows.npy").tolist() == table
    packed = PackedArrays.cached("all.packed", ["a.csv"], lambda p: np.loadtxt(p, delimiter=","))
    assert find_rows("a.csv").as_npy(".") == str(folder / "rows.npy")
    assert packed[0].tolist() == np.load(folder / "rows.npy").tolist() == table
