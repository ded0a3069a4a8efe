"""Results that leave one checkout: asv across commits, and a contributed machine."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, cli

from loaderbench.cli.contribute import packed
from loaderbench.common.errors import UserError
from loaderbench.stored.journal import read_journals


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


def test_asv_continuous_measures_the_code_of_each_commit(monkeypatch):
    git("init", "--quiet")
    for name in ("src", "strategies", "benchmarks", "docs"):
        shutil.copytree(
            ROOT / name, name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info")
        )
    for name in (
        "pyproject.toml",
        "setup.py",
        "asv.conf.json",
        "README.md",
        "LICENSE",
        ".gitignore",
    ):
        shutil.copy(ROOT / name, name)
    Path("results").mkdir()
    shutil.copy(ROOT / "results/benchmarks.json", "results")
    git("add", ".")
    git("commit", "--quiet", "--message=Lean")
    with Path("strategies/metadata/list.py").open("a") as strategy:
        strategy.write('\nBALLAST = b"x" * 300 * 2**20\n')
    git("commit", "--quiet", "--all", "--message=Heavy")

    monkeypatch.setenv("LOADERBENCH_SET", "strategy=list workers=0 items=256 seconds=0")
    command = [
        sys.executable,
        "-m",
        "asv",
        "continuous",
        "--bench=Metadata.*peak",
        "HEAD~1",
        "HEAD",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "PERFORMANCE DECREASED" in done.stdout, done.stdout + done.stderr
    peaks = {j.header.commit: j.trials[0].peak_bytes for j in read_journals(Path("results"))[0]}
    grown = peaks[git("rev-parse", "HEAD")] - peaks[git("rev-parse", "HEAD~1")]
    assert grown / 2**20 == pytest.approx(300, abs=20)
    assert not list(Path(".asv").rglob("torch"))


def test_a_contribution_is_one_file_that_validates_alone_and_a_damaged_run_is_not_packed():
    whole = (j for j in read_journals(ROOT / "results")[0] if j.header.size == "quick")
    stored = [j for j in whole if not j.header.custom and (j.path.parent / "request.txt").exists()][
        -1
    ].path.parent
    shutil.copytree(stored.parents[1], Path("mine", stored.parents[1].name))
    run = Path("mine", stored.relative_to(ROOT / "results"))
    (run / "pictures").mkdir()
    (run / "pictures/sample.png").write_bytes(b"private")
    shutil.unpack_archive(packed(run), "received")
    assert not list(Path("received").rglob("*.png"))
    count = len(list(run.glob("*.jsonl")))
    assert f"{count} stored comparisons, 0 problems" in cli("validate", "received").stdout

    journal = next(run.glob("*.jsonl"))
    header, *trials = journal.read_text().splitlines(keepends=True)
    journal.write_text(json.dumps(json.loads(header) | {"dirty": True}) + "\n" + "".join(trials))
    with pytest.raises(UserError, match="uncommitted changes"):
        packed(run)
