"""`loaderbench run FILE.py --against REV`, on real repositories."""

import json
import math
import os
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from made_up import MIB, case, store
from support import COMMAND, cli, sets, started_by_this_test, wait_until

from loaderbench.cli.gate import show
from loaderbench.contenders.job import Job
from loaderbench.gate import landlock
from loaderbench.gate.run import Gate, Output
from loaderbench.report import history, views
from loaderbench.report.changes import changes

pytestmark = pytest.mark.skipif(not landlock.version(), reason="needs Linux's Landlock")

LIBRARY = """
import time
from pathlib import Path
from torch.utils.data import DataLoader

PAUSE, SHIFT, HELD = {}, {}, {}

class Rows:
    def __init__(self, pause=0.002, shift=0, held=0):
        self.pause, self.shift, self.held = pause, shift, b"x" * held
        self.labels = (Path(__file__).parents[2] / "data/labels.txt").read_text().split()
    def __len__(self):
        return 16
    def __getitem__(self, index):
        time.sleep(self.pause)
        return {{"row": index, "label": int(self.labels[index]) + self.shift}}
"""
BENCH = """
from torch.utils.data import DataLoader
from theirs import rows

def bench_same():
    return DataLoader(rows.Rows(), 4)

def bench_slower():
    return DataLoader(rows.Rows(pause=rows.PAUSE), 4)

def bench_larger():
    return DataLoader(rows.Rows(held=rows.HELD), 4)

def bench_shifted():
    options = {"multiprocessing_context": "spawn", "persistent_workers": True}
    return DataLoader(rows.Rows(shift=rows.SHIFT), 4, num_workers=1, **options)
"""
FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(self, name, path=None, target=None):
        if name == "theirs":
            return importlib.util.spec_from_file_location(name, {!r})
sys.meta_path.append(Finder())
"""


def git(*arguments, folder="."):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    command = ["git", "-C", folder, *identity, "-c", "protocol.file.allow=always", *arguments]
    return subprocess.check_output(command, text=True).strip()


def snapshot():
    files = (path for path in Path().rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.fixture(autouse=True)
def repository(empty_folder, tmp_path, monkeypatch):
    """Its package is found as an editable install's is, and its data is not tracked."""
    for folder in ("src/theirs", "data", tmp_path / "site", tmp_path / "temporary"):
        Path(folder).mkdir(parents=True)
    Path("src/theirs/__init__.py").touch()
    Path("src/theirs/rows.py").write_text(LIBRARY.format(0.002, 0, 0))
    Path("data/labels.txt").write_text("0 1 2 3 " * 4)
    Path(".gitignore").write_text("data/\n")
    Path("bench.py").write_text(BENCH)
    git("init", "--quiet", "--initial-branch=main")
    git("add", ".")
    git("commit", "--quiet", "--message=Begin")
    Path("notes.txt").write_text("stashed")
    git("stash", "--quiet", "--include-untracked")
    Path("src/theirs/rows.py").write_text(LIBRARY.format(0.02, 1, 300 * 2**20))
    git("add", "src")
    finder = FINDER.format(os.path.abspath("src/theirs/__init__.py"))
    (tmp_path / "site/sitecustomize.py").write_text(finder)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))


def gate(*arguments, code):
    options = ["--against=main", "--results=../results", "--json=../out.json", *sets(seconds=0.3)]
    shown = cli("run", *arguments, *options, code=code).stdout
    rows = json.loads(Path("../out.json").read_text())["rows"]
    return shown, {row["strategy"]: row for row in rows}


def test_slower_larger_and_other_output_fail_and_the_repository_stays_as_it_was(page):
    before = snapshot()
    targets = [f"bench.py:bench_{name}" for name in ("slower", "larger", "shifted")]
    files = "--markdown=../summary.md", "--html=../page.html"
    shown, rows = gate(*targets, *files, "--trust=data", *sets(repeats=1), code=1)
    assert snapshot() == before
    assert [row["regressed"] for row in rows.values()] == [True] * 3
    assert "slower" in rows["slower"]["changes"] and "larger" in rows["larger"]["changes"]
    assert rows["shifted"]["reason"].startswith('"label" differs from main\'s in 16 of 16')
    assert shown.splitlines()[-1].startswith("Failed: 3 of 3 cases")
    assert "| shifted | " in Path("../summary.md").read_text()
    assert os.listdir("../temporary") == []
    page.goto(Path("../page.html").absolute().as_uri())
    assert page.locator(".failure .answer").inner_text() == shown.splitlines()[-1]
    assert page.locator(".fault h3").inner_text() == "shifted wrong"
    assert page.locator(".changes tbody tr").count() == 3

    journals, _ = views.load(Path("../results"))
    commit = git("rev-parse", "main")
    assert [(j.header.commit, j.header.dirty) for j in journals] == [
        (commit, False),
        (commit, True),
    ]
    assert len(history.series(journals)[0].points) == 2
    assert "3 of 3 cases are worse" in cli("compare", *(j.path for j in journals), code=1).stdout


def test_unchanged_code_passes_also_with_a_file_that_the_revision_lacks():
    Path("new").mkdir()
    Path("new/mine.py").write_text(BENCH)
    shown, rows = gate(
        "new/mine.py:bench_same", "--threshold=60", "--strict", "--trust=data", code=0
    )
    assert (rows["same"]["verdict"], rows["same"]["checked"]) == ("unchanged", "values")
    assert "main has no mine.py" in shown
    assert shown.splitlines()[-1].startswith("Passed")


def test_a_gate_that_ends_before_its_comparison_is_no_pass():
    shown, _ = gate("bench.py:bench_same", "--minutes=0.1", code=3)
    assert shown.splitlines()[-1].startswith("Unsettled: it stopped before every output")


def test_unsettled_speed_fails_only_if_strict_and_a_known_failure_always():
    job = Job(["bench.py"], "quick", [], {}, None, Path("../results"), print, math.inf)
    sound = SimpleNamespace(is_sound=True, case=SimpleNamespace(label="same"))
    stopped = Gate(job, "main", 0.1, has_compared_all=True, pairs=[(sound, sound)])
    stopped.outputs["same"] = Output("same", "same", "same")
    assert [show(stopped, None, None, None, strict=strict) for strict in (False, True)] == [0, 3]
    stopped.has_compared_all = False
    for result in ("different", "broken", "added", "removed", "not compared"):
        stopped.outputs["other"] = Output("other", "other", result)
        assert show(stopped, None, None, None, strict=False) == 1


CACHED = """
import os, torch

def bench_cached():
    if not os.path.exists("data/rows.pt"):
        labels = open("data/labels.txt").read().split()
        torch.save([int(word) * {} for word in labels], "data/rows.pt")
    return torch.utils.data.DataLoader(torch.load("data/rows.pt"), 4)

def bench_{}():
    return torch.utils.data.DataLoader(range(8), 4)
"""


def outputs():
    found = json.loads(Path("../out.json").read_text())["outputs"]
    return {one["name"]: (one["result"], one["accepted"]) for one in found}


def test_a_cache_that_exists_hides_no_change_and_a_renamed_function_is_no_pass():
    Path("bench.py").write_text(CACHED.format(1, "before"))
    git("commit", "--quiet", "--all", "--message=Cache the rows")
    Path("bench.py").write_text(CACHED.format(255, "after"))
    torch.save(list(range(16)), "data/rows.pt")
    before = snapshot()
    shown, _ = gate("bench.py", "--accept=after", "--trust=data/labels.txt", code=1)
    assert snapshot() == before
    assert outputs() == {
        "cached": ("different", False),
        "before": ("removed", False),
        "after": ("added", True),
    }
    assert "Each side built its own data/rows.pt." in shown
    assert shown.splitlines()[-1].endswith("pass --accept before --accept cached.")


def test_a_change_of_data_can_be_accepted():
    Path("bench.py").write_text(BENCH.replace("rows.Rows(), 4", "rows.Rows(shift=1), 4"))
    options = ["--accept=same", "--threshold=90", "--trust=data", *sets(repeats=1)]
    shown, _ = gate("bench.py:bench_same", *options, code=0)
    assert outputs() == {"same": ("different", True)}
    assert "different, and accepted" in shown


SPLIT = """
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler

def bench_split():
    return DataLoader(range(64), 4, sampler=DistributedSampler(range(64), seed={}))
"""


def test_a_change_that_breaks_only_the_split_between_ranks_fails():
    Path("bench.py").write_text(SPLIT.format(0))
    git("commit", "--quiet", "--all", "--message=Split the rows")
    Path("bench.py").write_text(SPLIT.format("dist.get_rank()"))
    shown, _ = gate("bench.py", *sets(ranks=2), code=1)
    assert outputs() == {"split": ("broken", False)}
    assert "repeated between the ranks" in shown


def test_a_run_in_which_no_function_works_exits_with_1():
    Path("broken.py").write_text("def bench_broken():\n    raise ValueError('no data')\n")
    assert "no data" in cli("run", "broken.py", "--results=../results", code=1).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_gate_leaves_nothing_behind(number):
    before = snapshot()
    command = [*COMMAND, "run", "bench.py", "--against=main", "--results=../results"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("Checking")
        assert list(Path("../temporary").glob(f"*/old/mirror{Path.cwd()}/bench.py"))
        wait_until(lambda: list(Path("../temporary").glob("lb*")))  # a trial has begun
        process.send_signal(number)
    wait_until(lambda: not started_by_this_test())
    assert (snapshot(), os.listdir("../temporary")) == (before, [])


def test_an_unknown_revision_is_named():
    shown = cli("run", "bench.py", "--against=mian", "--results=../results", code=2).stderr
    assert "--against mian:" in shown and "has no such revision" in shown


def test_a_package_that_pip_has_copied_is_refused(tmp_path):
    site = tmp_path / "site"
    (site / "copied-1.dist-info").mkdir()
    (site / "copied.py").touch()
    origin = json.dumps({"url": Path.cwd().as_uri(), "dir_info": {}})
    for name, text in {
        "METADATA": "Name: copied\nVersion: 1",
        "RECORD": "copied.py,,",
        "direct_url.json": origin,
    }.items():
        (site / "copied-1.dist-info" / name).write_text(text)
    Path("bench.py").write_text(f"import copied\n{BENCH}")
    shown = cli("run", "bench.py", "--against=main", code=2).stderr
    assert "copied is installed as a copy" in shown


def test_more_gpu_memory_counts_as_larger():
    runs = []
    for day, device_mib in enumerate((100, 150), 1):
        one, trial = case("list", 100, 400)
        trial.device_bytes = device_mib * MIB
        runs.append(store("metadata", (one, trial), day=day))
    [grown], [shrunk] = changes(*runs), changes(*reversed(runs))
    assert (grown.marks, grown.regressed(0.1)) == (["larger on the GPU"], True)
    assert not grown.regressed(0.6) and not shrunk.regressed(0.1)
