"""An answer on a sample of the user's files holds for all of them, and so does its code."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from made_up import MIB, case, store
from support import cli, prepared, sets

from loaderbench.contract import Settings
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.recipes.script import script
from loaderbench.report import summary, whole_data
from loaderbench.report.answer import answer_of
from loaderbench.stored.schema import WholeData
from loaderbench.suite import catalog
from loaderbench.workloads import get
from loaderbench.workloads.base import Manifest

CASES = case("tensor-dataset", 100, 300), case("gathered", 900, 300), case("mmap", 50, 300)


def answer_for(whole, *cases):
    return answer_of(summary.tables(store("rows", *cases, data="abc", whole_data=whole))[0])


def test_the_peak_is_that_of_all_rows_as_each_strategy_holds_them():
    found = answer_for(WholeData(1000 + 2**20, 1000, 1), *CASES)
    assert "RAM peaks at 1,348 MiB, against 4,348 MiB." in found.advice
    assert "an estimate for the recipe on all 1,049,576 of your samples" in found.advice
    assert "takes 348 MiB" in found.others


def test_what_cannot_hold_all_rows_is_not_recommended():
    found = answer_for(WholeData(2**25, 1000, 1), *CASES)
    assert found.row.case.strategy == "mmap"
    assert "All your data would not fit in RAM with the usual" in found.advice


def test_no_peak_is_given_for_data_of_unknown_size():
    found = answer_for(None, *CASES)
    assert "MiB" not in found.text
    assert "RAM on all of your data is not known" in found.advice


def test_workers_each_hold_the_paths():
    cases = case("pillow", 100, 400, workers=2), case("threaded", 300, 400, workers=2)
    whole = WholeData(1000 + 2**20, has_paths=True)
    [table] = summary.tables(store("images", *cases, data="abc", whole_data=whole))
    peaks = {row.case.strategy: whole_data.peak(table, row) / MIB for row in table.rows}
    assert peaks == {"pillow": 400 + 48 + 3 * 200, "threaded": 400 + 48 + 200}


def test_the_size_of_the_whole_is_learnt_with_the_sample():
    np.savez("table.npz", np.ones((500, 3), np.int16))
    folder = prepared("rows", Path("table.npz"), ReadOptions(), 40)
    assert Manifest.load(folder).whole_data == WholeData(500, 3, 2, reading_bytes=3000)
    Path("scans").mkdir()
    for number in range(9):
        np.save(f"scans/{number}.npy", np.ones((4, 5), np.float16))
    folder = prepared("arrays", Path("scans"), ReadOptions(), 4)
    assert Manifest.load(folder).whole_data == WholeData(9, 20, 2, has_paths=True)


def test_the_command_of_an_answer_reads_the_files_as_the_run_did():
    column = "it's $x\u2019"
    lines = [f"{column};b;c", *(f"{n},5;{n % 7};1" for n in range(64)), "1;2;3"]
    Path("table.csv").write_text("\n".join(lines), "cp1252")
    options = "--columns", f"{column},b", "--skip-footer", 1, "--encoding", "cp1252"
    grid = sets(strategy="tensor-dataset,gathered", workers=0, seconds=0, batch_size=5)
    cli("run", "--data", "table.csv", *options, *grid, "--json", "out.json")
    [answer] = json.loads(Path("out.json").read_text())["answers"]
    printed = cli(*shlex.split(answer["recipe_command"])[1:])
    assert (printed.stderr, "batch_size=5," in printed.stdout) == ("", True)
    shape = "print(next(iter(open_loader('table.csv')[0]))[0].shape)"
    Path("load.py").write_text(f"{printed.stdout}\n{shape}", "utf-8")
    shown = subprocess.check_output([sys.executable, "load.py", "table.csv"], text=True)
    assert shown == "Read 64 samples in epoch 1.\ntorch.Size([5, 2])\n"


@pytest.mark.parametrize(
    ("workload", "strategy", "call"),
    [
        ("arrays", "threaded", "find_arrays(path, key, whole=True, crop=True)"),
        ("text", "loadtxt", "find_tables(path, whole=True, survey_all=True)"),
        ("train-images", "kit", "find_images(path, whole=True)"),
        ("tokens", "kit", "key='ids', whole=True)"),
    ],
)
def test_a_script_gets_the_options_that_its_reader_takes(workload, strategy, call):
    reading = {"key": "ids", "whole": True, "differing_shapes": True}
    settings = Settings(batch_size=4, allocator="torch-huge", torch_threads=1)
    text = script(get(workload), catalog.strategies(workload)[strategy], settings, reading)
    assert call in text
    assert "# export THP_MEM_ALLOC_ENABLE=1\n" in text
    assert "torch.set_num_threads(1)" in text
