"""`loaderbench run FILE.py --against REV`, on real repositories."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import COMMAND, cli, sets, started_by_this_test, wait_until

from loaderbench.own import checkout
from loaderbench.report import history, views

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


def test_slower_larger_and_other_output_fail_and_the_repository_stays_as_it_was():
    before = snapshot()
    targets = [f"bench.py:bench_{name}" for name in ("slower", "larger", "shifted")]
    shown, rows = gate(*targets, "--markdown=../summary.md", code=1)
    assert snapshot() == before
    assert [row["regressed"] for row in rows.values()] == [True] * 3
    assert "slower" in rows["slower"]["changes"] and "larger" in rows["larger"]["changes"]
    assert rows["shifted"]["reason"].startswith('"label" differs from main\'s in 16 of 16')
    assert shown.splitlines()[-1].startswith("Failed: 3 of 3 cases")
    assert "| shifted | " in Path("../summary.md").read_text()
    assert os.listdir("../temporary") == []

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
    shown, rows = gate("new/mine.py:bench_same", "--threshold=60", "--strict", code=0)
    assert (rows["same"]["verdict"], rows["same"]["checked"]) == ("unchanged", "values")
    assert "main has no mine.py" in shown
    assert shown.splitlines()[-1].startswith("Passed")


def test_a_gate_that_ends_unsettled_says_so_and_fails_if_strict():
    for options, code in (([], 0), (["--strict"], 3)):
        shown, _ = gate("bench.py:bench_same", "--minutes=0.1", *options, code=code)
        assert shown.splitlines()[-1].startswith("Unsettled: 1 of 1 cases")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_gate_leaves_nothing_behind(number):
    before = snapshot()
    command = [*COMMAND, "run", "bench.py", "--against=main", "--results=../results"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("Checking")
        assert list(Path("../temporary").glob("*/work/bench.py"))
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


def test_a_submodule_is_copied_at_the_commit_that_the_revision_pins(tmp_path):
    git("clone", "--quiet", ".", str(tmp_path / "other"))
    git("submodule", "--quiet", "add", str(tmp_path / "other"), "part")
    git("commit", "--quiet", "--message=Add a part")
    Path("part/bench.py").write_text("changed")
    checkout.copy_revision(Path.cwd(), git("rev-parse", "HEAD"), tmp_path / "copy")
    assert (tmp_path / "copy/part/bench.py").read_text() == BENCH
