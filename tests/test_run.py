"""`loaderbench run` and plain asv, end to end."""

import getpass
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from support import MIB, ROOT, TINY_SETTINGS, cli, measured, sets

from loaderbench.contract import Unsupported
from loaderbench.stored.journal import read_journals
from loaderbench.suite import grid
from loaderbench.suite.driver import write_config
from loaderbench.suite.plan import Plan
from loaderbench.suite.request import Request
from loaderbench.system.memory import pagecache


def test_list_grows_under_fork_and_numpy_is_copied_under_spawn():
    cli("run", "start-method", *sets(seconds=0), "--json", "out.json")
    outcome = json.loads(Path("out.json").read_text())
    by_case = {(row["strategy"], row["params"]["start_method"]): row for row in outcome["rows"]}
    payload, workers = (by_case["list", "fork"][key] for key in ("payload_bytes", "params"))
    copies = workers["workers"] * payload
    assert outcome["format_version"] == 1
    assert {row["status"] for row in outcome["rows"]} == {"ok"}
    assert by_case["list", "fork"]["growth_bytes"] > 0.5 * copies
    assert by_case["numpy", "fork"]["growth_bytes"] < 0.2 * copies
    extra = by_case["numpy", "spawn"]["peak_bytes"] - by_case["shared", "spawn"]["peak_bytes"]
    assert extra > 0.8 * copies

    for path in filter(Path.is_file, Path("results").rglob("*")):
        text = f"{path}\n{path.read_text()}"
        for private in (str(Path.cwd()), sys.prefix, str(ROOT), str(Path.home())):
            assert private not in text
        for name in (socket.gethostname(), getpass.getuser()):
            assert f'"{name}"' not in text

    [stored] = Path("results").glob("*/*-quick*.json")
    asv = json.loads(stored.read_text())
    assert {"torch", "numpy", "pillow", "cpu"} <= set(asv["params"])
    peaks, [labels], *_ = asv["results"]["start_method.StartMethod.track_peak_memory"]
    in_asv = {label.strip("'"): peak for label, peak in zip(labels, peaks, strict=True)}
    assert in_asv == {row["label"]: row["peak_bytes"] for row in outcome["rows"]}


def test_repeats_are_interleaved_and_forkserver_works():
    workers = {"workers": "0,1", "start_method": "forkserver", "preload": True, "persistent": False}
    measured("metadata", **TINY_SETTINGS, strategy="shared", repeats=2, **workers)
    [journal], _ = read_journals(Path("results"))
    assert [(t.repeat, t.status) for t in journal.trials] == [(n, "ok") for n in (0, 0, 1, 1)]
    assert all(t.cpu_s is not None and t.timeline and t.threads for t in journal.trials)


def test_training_loop_shows_what_each_step_keeps():
    names = "predictions-kept,profiler-whole"
    found = measured("training-loop", strategy=names, items=1024, seconds=0)
    assert found["profiler-whole"]["status"] == "ok"
    assert found["predictions-kept"]["baseline"]
    batch_bytes = 32 * 3 * 64 * 64 * 4
    assert found["predictions-kept"]["growth_bytes_per_step"] > batch_bytes


def test_a_prefilled_queue_is_not_speed(faulty):
    """Each sample sleeps for 5 ms, so no honest clock can show more than 200 a second."""
    found = measured("metadata", strategy="sleeps,prefills", workers=0, items=64, batch_size=4)
    assert 0 < found["sleeps"]["samples_per_s"] <= 200
    assert 0 < found["prefills"]["samples_per_s"] <= 210
    [journal], _ = read_journals(Path("results"))
    assert [trial.heat for trial in journal.trials] == ["", ""]  # slices would hide the sleeps
    assert found["sleeps"]["first_epoch_s"] >= 64 * 0.005


def test_cold_cache_and_training_step():
    if subprocess.getoutput("stat -f -c %T .") == "tmpfs":
        pytest.skip("the temporary folder is in RAM")
    options = {"workers": 0, "items": 32, "batch_size": 2, "cache": "cold", "step_ms": 5}
    row = measured("arrays", strategy="np-load", **options)["np-load"]
    assert (row["status"], row["params"]["cache"]) == ("ok", "cold")
    assert 0 < row["waiting_share"] < 1
    [journal], _ = read_journals(Path("results"))
    assert journal.trials[0].samples == 32  # only the first epoch is cold


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/shm")
def test_cold_is_refused_where_it_cannot_be_verified():
    import tempfile

    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        file.write(bytes(MIB))
        with pytest.raises(Unsupported, match="100% of the files stayed"):
            pagecache.evict([file.name])


@pytest.mark.skipif(sys.platform != "linux", reason="a cold cache needs Linux")
def test_cold_is_not_claimed_where_mincore_cannot_tell(monkeypatch):
    Path("a.npy").write_bytes(bytes(MIB))
    with monkeypatch.context() as patch:
        mounts = [("/", "ext4"), (os.getcwd(), "zfs"), (f"{os.getcwd()}/a", "ext4")]
        listed = [SimpleNamespace(mountpoint=place, fstype=kind) for place, kind in mounts]
        patch.setattr(psutil, "disk_partitions", lambda all: listed)
        with pytest.raises(Unsupported, match=r"cannot verify a cold cache: a\.npy is on zfs"):
            pagecache.evict(["a.npy"])
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(Unsupported, match=r"cannot verify .* belongs to another user"):
        pagecache.evict(["a.npy"])


@pytest.mark.parametrize("name", ["metadata", "ranks"])
def test_data_that_is_held_in_ram_is_never_called_cold(name):
    plan = Plan(grid.comparison(name), Request(overrides={"cache": ["cold"]}))
    assert {plan.why_skipped(case)[-19:] for case in plan.cases} == {"so no epoch is cold"}


def test_plain_asv_checks_runs_compares_and_publishes(monkeypatch):
    config = json.loads((ROOT / "asv.conf.json").read_text())
    config |= {"repo": str(ROOT), "benchmark_dir": str(ROOT / "benchmarks")}
    Path("asv.conf.json").write_text(json.dumps(config))
    monkeypatch.setenv("LOADERBENCH_SET", "strategy=list workers=0 items=256 seconds=0")

    def asv(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "asv", *arguments], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "No problems found" in asv("check")
    asv("run", "--bench", "Metadata")
    [journal], _ = read_journals(Path("results"))
    assert [trial.status for trial in journal.trials] == ["ok"]
    assert "Metadata.track_peak_memory('list workers=0" in asv("compare", "HEAD", "HEAD")
    asv("publish")
    [graph] = Path(".asv/html/graphs").glob("**/arch-*/**/metadata.Metadata.track_peak_memory.json")
    assert json.loads(graph.read_text())[0][1] == [journal.trials[0].peak_bytes]


def test_only_stored_results_are_guarded_against_overwriting():
    from loaderbench.suite.asv_plugin import _write_json

    for commit in ("old", "new"):
        _write_json("asv-install-status.json", {"commit_hash": commit}, 1)
    assert json.loads(Path("asv-install-status.json").read_text())["commit_hash"] == "new"


def test_config_for_an_installed_package_passes_asv_check():
    config = write_config(Path.cwd(), Path("results").absolute())
    command = [sys.executable, "-m", "asv", "check", f"--config={config}"]
    assert "No problems found" in subprocess.run(command, capture_output=True, text=True).stdout


def test_list_says_how_to_get_what_is_missing(faulty):
    shown = cli("list").stdout
    assert "pip install no_such_library" in shown
    assert all(f"{name}:" in shown for name in ("metadata", "arrays", "text", "images", "workers"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["imags"], "no comparison 'imags'"),
        (["--set", "wrkers=1"], "--set wrkers=1: write NAME=VALUE"),
        (["--set", "workers=-1"], "--set workers=-1"),
        (["--set", "workers=two"], "'two' is not a number"),
        (["--set", "start_method=vfork"], "choose from fork, spawn"),
        (["--set", "seconds=nan"], "--set seconds=nan"),
        (["--set", "repeats=1,2"], "takes one value"),
        (["--set", "strategy=magic"], "choose from"),
        (["text", "--set", "variant=huge"], "no variant 'huge'"),
        (["--ram", "lots"], "not a size"),
        (["--json", "."], "is a folder"),
        (["--minutes", "nan"], "--minutes nan: give a number"),
        (["--resume"], "no run to resume"),
        (["images", "--data", "gone"], "gone: no such file"),
        (["images", "--data", "."], "no usable file"),
        (["metadata", "--data", "."], "takes no --data"),
        (["text", "--data", ".", "--encoding", "runes"], "no such text encoding"),
        (["metadata", "--set", "items=9000000000"], "not enough free disk"),
    ],
)
def test_bad_input_gets_a_clear_error(arguments, message):
    assert message in cli("run", *arguments, code=2).stderr


def test_imports_point_one_way():
    linter = Path(sys.executable).with_name("lint-imports")
    done = subprocess.run([linter, "--no-cache"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_supervisor_does_not_import_torch():
    script = (
        "import sys, loaderbench.cli.progress, loaderbench.suite.measure as m;"
        "from loaderbench.suite import grid; grid.comparisons(); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_plain_asv_and_its_workers_run_under_a_long_tmpdir(monkeypatch, tmp_path):
    long = tmp_path / ("as-a-scheduler-names-it-" * 6)
    long.mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    monkeypatch.setenv("LOADERBENCH_SET", "strategy=list workers=1 items=256 seconds=0")
    config = write_config(Path.cwd(), Path("results").absolute())
    Path("results").mkdir()
    command = [sys.executable, "-m", "asv", "run", f"--config={config}", "--bench=Metadata.*peak"]
    subprocess.run(command, check=True)
    [journal], _ = read_journals(Path("results"))
    assert [(trial.status, trial.reason) for trial in journal.trials] == [("ok", "")]


@pytest.mark.parametrize("flag", ["--quick", "--python=same"])
def test_asvs_dry_runs_measure_but_store_nothing(flag, monkeypatch):
    monkeypatch.setenv("LOADERBENCH_SET", "strategy=list workers=0 items=256 seconds=0")
    Path("results").mkdir()
    config = write_config(Path.cwd(), Path("results").absolute())
    command = [sys.executable, "-m", "asv", "run", f"--config={config}", "--bench=Metadata.*peak"]
    shown = subprocess.check_output([*command, flag], text=True)
    assert re.search(r"list workers=0 items=256 +\d+±0M", shown), shown
    assert list(Path("results").iterdir()) == []
