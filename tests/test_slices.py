"""Timing cases against each other in alternating slices."""

import itertools
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import made_up
import numpy as np
import psutil
import pytest
from support import COMMAND, TINY_SETTINGS, measured, sets, started_by_this_test, wait_until

from loaderbench.contract import Settings
from loaderbench.report import summary
from loaderbench.report.answer import answer
from loaderbench.report.paired import PairedNoise
from loaderbench.stored.journal import read_journals
from loaderbench.stored.metrics import METRICS
from loaderbench.stored.schema import Case, Trial
from loaderbench.supervisor.slices import can_be_sliced
from loaderbench.system import freezing

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="slices are for Linux")


@linux_only
def test_trees_take_turns_and_each_clock_counts_only_its_own(faulty, monkeypatch):
    monkeypatch.setenv("WHO_RAN", str(Path("who").absolute()))
    measured("metadata", strategy="spins", workers="0,1", items=128, batch_size=8, seconds=2)
    [journal], _ = read_journals(Path("results"))
    first, second = journal.trials
    assert first.heat == second.heat != ""
    turns = [tree for tree, _ in itertools.groupby(Path("who").read_text().split())]
    assert (len(set(turns)), 10 < len(turns) < 100) == (2, True), turns
    for trial in journal.trials:
        assert trial.samples_per_s < 525  # 2 ms a sample, and a queue that never filled for free
        timed = [sweep.seconds for sweep in trial.timeline if sweep.phase == "check"]
        # Unlike `wall_s`, the timeline counts the brief pauses in which memory is read.
        # The other tree's turns would add over 2 s.
        assert trial.seconds < timed[0] < trial.wall_s + 1
        assert trial.file_backed_bytes == pytest.approx(first.file_backed_bytes, rel=0.2)
    assert not started_by_this_test()


@linux_only
def test_a_worker_that_is_forked_while_its_tree_stops_goes_on_with_it():
    forks = (
        "import os; os.setpgid(0, 0); heap = b'1' * 2**28; print(flush=True)\n"
        "while True: os.waitpid(os.fork() or os._exit(0), 0)"
    )
    starter = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {forks!r}])"
    with subprocess.Popen([sys.executable, "-c", starter], stdout=subprocess.PIPE) as root:
        root.stdout.readline()
        [leader] = psutil.Process(root.pid).children()
        # A reading of its memory, as by the meter, makes the fork sleep inside the kernel.
        reads = f"while True: open('/proc/{leader.pid}/smaps_rollup').read()"
        meter = subprocess.Popen([sys.executable, "-c", reads])
        try:
            for _ in range(100):
                freezing.stop_below(root.pid)
                freezing.continue_below(root.pid)
                time.sleep(0.02)
                with suppress(psutil.NoSuchProcess):
                    assert psutil.STATUS_STOPPED not in [p.status() for p in leader.children()]
        finally:
            meter.kill()
            meter.wait()
            os.killpg(leader.pid, signal.SIGKILL)


@linux_only
def test_stopped_trees_do_not_outlive_a_killed_run():
    options = sets(**TINY_SETTINGS | {"seconds": 100}, strategy="list", workers="0,1")
    run = subprocess.Popen([*COMMAND, "run", "metadata", *options])

    def stopped():
        with suppress(psutil.NoSuchProcess):
            return [p for p in started_by_this_test() if p.status() == psutil.STATUS_STOPPED]

    try:
        wait_until(stopped)
    finally:
        os.kill(run.pid, signal.SIGKILL)
        run.wait()
    wait_until(lambda: not started_by_this_test(), 30)


@linux_only
@pytest.mark.parametrize(
    ("settings", "flags", "sliced"),
    [
        ({}, [], True),
        ({"cache": "cold"}, [], False),
        ({"device": "cuda"}, [], False),
        ({}, ["WAITS"], False),
        ({}, ["DISTRIBUTED"], False),
    ],
)
def test_what_would_go_on_while_stopped_is_timed_whole(settings, flags, sliced):
    assert can_be_sliced(Case("any", Settings(**settings), ""), frozenset(flags)) == sliced


@pytest.mark.parametrize(("cases", "repeats", "spread"), [(6, 1, 0.06), (6, 4, 0.03), (3, 3, 0.2)])
def test_paired_ranges_cover_one_whatever_the_drift(cases, repeats, spread):
    chance, misses = np.random.default_rng(0), 0
    for _ in range(500):
        speeds = chance.lognormal(0, spread, (cases, repeats)) * chance.lognormal(0, 0.5, repeats)
        table = [{str(heat): speed for heat, speed in enumerate(row)} for row in speeds.tolist()]
        misses += PairedNoise(table).ratio(table[0], table[1]).differs_from_one
    assert misses <= 8


def test_a_gap_smaller_than_the_drift_is_ranked_only_between_cases_that_met():
    journal = made_up.store("metadata", *(made_up.case(name, 1, 400) for name in "abc"), repeats=0)
    for repeat, drift in enumerate([1, 1.5, 0.7, 1.2, 0.9]):
        for name, speed in {"a": 1000, "b": 1150, "c": 1150}.items():
            trial = made_up.case(name, round(speed * drift), 400)[1]
            journal.append(replace(trial, repeat=repeat, heat="" if name == "c" else str(repeat)))
    [table] = summary.tables(journal)
    ratios = {row.case.strategy: row.ratio for row in table.rows}
    assert (ratios["b"].value, ratios["c"].value) == pytest.approx((1.15, 1.15), rel=0.001)
    assert (ratios["b"].low > 1.05, ratios["c"].differs_from_one) == (True, False)


def test_a_real_model_reports_its_slowdown_and_its_waits():
    settings = {"workers": 0, "train_model": True, "torch_threads": 1, "allocator": "thresholds"}
    row = measured("metadata", **TINY_SETTINGS, strategy="list", **settings)["list"]
    assert row["status"] == "ok", row["reason"]
    assert min(row["step_slowdown"], row["wait_p99_s"], row["waiting_share"]) > 0
    assert row["waiting_share"] < 1


def test_the_ends_of_epochs_are_not_waiting():
    trial = Trial("", 0, "ok", epochs=[(100, 10)], step_s=4, more={"stepping_s": 5})
    waiting = METRICS["waiting_share"].of_trial
    assert waiting(trial, Settings()) == pytest.approx(0.2)
    assert waiting(replace(trial, more={}), Settings()) == pytest.approx(0.6)


@pytest.mark.parametrize(("beside_a_model", "told"), [(50, True), (150, False)])
def test_the_answer_says_when_the_fastest_alone_is_not_the_fastest_in_training(
    beside_a_model, told
):
    alone = made_up.case("processes", 200, 400), made_up.case("threads", 400, 400)
    speeds = {"processes": 100, "threads": beside_a_model}
    training = [made_up.case(name, speed, 400, train_model=True) for name, speed in speeds.items()]
    _, table = summary.tables(made_up.store("images", *alone, *training))
    reversal = "num_workers=0 is fastest alone, but not in training, where “processes” with"
    assert (f"{reversal} num_workers=0 is 2.00× as fast." in answer(table)) == told
