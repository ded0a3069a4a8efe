"""The memory meter against trees whose true size is known, through `loaderbench watch`."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import COMMAND, MIB, ROOT, cli

from loaderbench.system import nvml
from loaderbench.system.memory import meter, process

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs PSS")
SIZE = 400
"""MiB, against which the interpreters' own 10 MiB are within the 5% allowed."""


def watch(kind, prefix=()):
    holder = [sys.executable, "-S", ROOT / "tests/holder.py", kind, SIZE]
    cli("watch", "--json", "out.json", "--", *holder, prefix=prefix)
    return json.loads(Path("out.json").read_text())


@pytest.mark.parametrize(
    ("kind", "copies"),
    [
        ("private", 4),
        ("inherited", 1),
        ("half-written", 2.5),
        ("shared", 1),
        ("unmapped", 1),
        ("half-mapped", 1),
        ("closed", 2),
        ("orphans", 3),
        ("launcher", 1),
    ],
)
def test_peak_is_within_five_percent(kind, copies):
    assert watch(kind)["peak_bytes"] / MIB == pytest.approx(copies * SIZE, rel=0.05)


def test_file_backed_memory_is_a_figure_of_its_own():
    if subprocess.getoutput("stat -f -c %T .") == "tmpfs":
        pytest.skip("the temporary folder is in RAM")
    outcome = watch("file")
    interpreter = watch("nothing")["file_backed_bytes"]
    assert (outcome["file_backed_bytes"] - interpreter) / MIB == pytest.approx(SIZE, rel=0.05)
    assert outcome["peak_bytes"] / MIB < 0.05 * SIZE


@pytest.mark.skipif(not shutil.which("setpriv") or os.geteuid(), reason="has no rights to drop")
def test_shared_mappings_are_sized_without_privileges():
    outcome = watch("shared", prefix=["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"])
    assert outcome["shared_bytes"] / MIB == pytest.approx(SIZE, rel=0.05)


def test_watch_passes_input_output_and_exit_code_through():
    script = "cat; echo oops >&2; exit 7"
    command = [*COMMAND, "watch", "--json", "out.json", "--", "sh", "-c", script]
    done = subprocess.run(command, input="[bold]hi", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (7, "[bold]hi")
    assert done.stderr.startswith("oops\n")
    assert json.loads(Path("out.json").read_text())["exit_code"] == 7
    assert cli("watch", "echo", "a", "--", "--json", "--h").stdout == "a -- --json --h\n"
    cli("watch", "--", "sh", "-c", "kill -9 $$", code=137)
    assert "no-such-program: No such file" in cli("watch", "--", "no-such-program", code=2).stderr


@pytest.fixture
def child():
    script = "import sys; held = b'x' * 200 * 2**20; print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", f'{sys.executable} -c "{script}"; :'], **pipes) as shell:
        shell.stdout.readline()
        yield shell


def test_without_pss_the_figure_is_labelled(child, monkeypatch):
    """The path that macOS and Windows take."""
    monkeypatch.setattr(process, "method", lambda: process.FALLBACK)
    monkeypatch.setattr(process, "_kernel_lists_children", lambda: False)
    watcher = meter.Meter(child.pid)
    assert watcher.sweep().total / MIB == pytest.approx(200, rel=0.1)
    assert watcher.method.startswith("approximate")


def test_device_memory_falls_back_to_the_whole_device_with_a_label(child, monkeypatch):
    readings = iter([100, 350])
    monkeypatch.setattr(nvml, "used_in_all", lambda gpus: next(readings))
    monkeypatch.setattr(nvml, "used_by", lambda pids: None)
    watcher = meter.Meter(child.pid, gpus=1)
    assert (watcher.sweep().device, watcher.device_method) == (250, meter.WHOLE_DEVICE)
    monkeypatch.setattr(nvml, "used_by", lambda pids: 40)
    watcher.sweep()
    assert [sweep.device for sweep in watcher.sweeps] == [None, 40]
    assert watcher.device_method == meter.PER_PROCESS


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_sandbox_that_passes_rss_as_pss_is_found_out(monkeypatch):
    assert process.divides_shared_pages()
    read = process.Path.read_text

    def as_in_a_sandbox(path, **options):
        if path.name == "smaps_rollup":
            raise FileNotFoundError(path)
        return read(path, **options).replace("\nPss:", "\nLost:").replace("\nRss:", "\nPss:")

    monkeypatch.setattr(process.Path, "read_text", as_in_a_sandbox)
    assert process.method.__wrapped__() == process.WHOLE_MACHINE


def test_in_such_a_sandbox_the_figure_is_the_rise_of_the_whole(child, monkeypatch, tmp_path):
    def holds(anonymous_mib, shared_mib):
        sizes = {"Active(anon)": anonymous_mib + shared_mib, "Shmem": shared_mib}
        process.MEMINFO.write_text("".join(f"{k}: {v * 1024} kB\n" for k, v in sizes.items()))

    monkeypatch.setattr(process, "method", lambda: process.WHOLE_MACHINE)
    monkeypatch.setattr(process, "MEMINFO", tmp_path / "meminfo")
    holds(1000, 50)
    watcher = meter.Meter(child.pid)
    holds(1300, 70)
    sweep = watcher.sweep()
    assert (sweep.total, sweep.shared) == (320 * MIB, 20 * MIB)
    assert "whole machine" in watcher.method


def test_memory_that_is_freed_outside_the_tree_brings_a_sweep(child):
    outside, watcher = b"x" * 2**30, meter.Meter(os.getpid())
    watcher.sweep()
    del outside
    time.sleep(1)
    watcher.poll(0, chase_peaks=True)
    assert len(watcher.sweeps) == 2
