"""Page faults: counting them, naming them as a cause, and scaling by their cost."""

import json
import mmap
import os
import sys
from pathlib import Path

import pytest
from made_up import case, store
from support import cli, measured

from loaderbench.contract import Settings
from loaderbench.report import summary
from loaderbench.report.answer import answer
from loaderbench.stored.journal import read_journals
from loaderbench.supervisor import launch
from loaderbench.system import paging
from loaderbench.system.memory import process

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@on_linux
def test_the_cost_of_a_fault_is_timed_on_as_many_faults_as_pages():
    before = process.page_faults([os.getpid()])
    assert paging.fault_seconds() > 0
    faults = process.page_faults([os.getpid()]) - before
    assert faults == pytest.approx(paging.PAGES * paging.ROUNDS, rel=0.1)


@on_linux
def test_a_run_records_its_paging_and_counts_the_faults_of_its_workers(monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "131072")
    options = {"variant": "npy", "items": 16, "batch_size": 4, "seconds": 0, "epochs": 4}
    row = measured("drop-in", strategy="dataloader", allocator="glibc", **options)["dataloader"]
    pages = 6 * 255 * 255 * 4 / mmap.PAGESIZE
    assert pages < row["faults_per_sample"] < 6 * pages  # a worker writes fresh shared memory
    machine = read_journals(Path("results"))[0][0].header.machine
    assert (machine.huge_pages, machine.fault_s > 0) == (paging.huge_pages(), True)
    assert "MALLOC_TRIM_THRESHOLD_=131072" in machine.allocator_variables


@pytest.mark.parametrize(("faults", "is_named"), [(250, True), (100, False)])
def test_an_answer_names_faults_only_if_they_are_most_of_the_gain(faults, is_named):
    cases = case("loadtxt", 1000, 400, faults=faults), case("manual", 4000, 400, faults=10)
    text = answer(summary.tables(store("text", *cases, fault_s=3e-6))[0])
    assert (f"10 for a sample in place of {faults}. One costs 3.0 µs" in text) == is_named


def test_the_baseline_is_taken_at_its_best_variable_which_is_advised_with_its_ram():
    huge = case("loadtxt", 170, 450, allocator="torch-huge")
    text = answer(
        summary.tables(store("text", case("loadtxt", 100, 400), huge, case("manual", 340, 400)))[0]
    )
    assert "It is 2.00× as fast as the usual" in text
    assert (
        "THP_MEM_ALLOC_ENABLE=1 makes “np.loadtxt” 1.70× as fast, in 450 MiB in place of 400"
        in text
    )


def test_advice_follows_the_cost_of_a_fault_on_the_users_machine():
    cases = case("loadtxt", 1000, 400, faults=200), case("manual", 1500, 400, faults=0)
    store("text", *cases, fault_s=3e-6)
    for cost, strategy, speed in [(3, "manual", 1500), (0.5, "loadtxt", 2000)]:
        cli("advise", "text", "--cores", 2, "--fault-us", cost, "--json", "out.json")
        chosen = json.loads(Path("out.json").read_text())["recommendation"]
        assert (chosen["strategy"], round(chosen["samples_per_s"])) == (strategy, speed)


@pytest.mark.skipif(paging.huge_pages() in ("", "never"), reason="needs transparent huge pages")
def test_huge_pages_are_asked_for_by_torchs_variable():
    assert launch.variables_for(Settings(allocator="torch-huge")) == {"THP_MEM_ALLOC_ENABLE": "1"}
