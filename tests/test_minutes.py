"""`loaderbench run --minutes`, and resuming on what is in the results folder."""

import json
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
from support import TINY, cli, sets, started_by_this_test

from loaderbench.common.errors import UserError
from loaderbench.stored.journal import open_journal, read_journals
from loaderbench.suite import grid, resume
from loaderbench.suite.plan import Plan
from loaderbench.suite.request import Request


@pytest.mark.skipif(sys.platform != "linux", reason="looks for processes through /proc")
def test_a_run_cut_in_three_and_resumed_from_other_caches_has_every_case(monkeypatch):
    """The last piece has no limit. In the others, a case that hangs would run for an hour."""
    monkeypatch.setenv("LOADERBENCH_STRATEGIES", "faulty")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=":")
    monkeypatch.setenv("GATE", str(Path("gate").absolute()))
    options = [*TINY, *sets(strategy="gated,batched,list", workers=0, timeout=3600)]
    pieces = [["metadata", *options, "--minutes", 0.45], ["--resume", "--minutes", 0.2]]
    for number, arguments in enumerate(pieces):
        monkeypatch.setenv("LOADERBENCH_CACHE", str(Path(f"cache{number}").absolute()))
        began = time.monotonic()
        done = cli("run", *arguments, "--json", "out.json")
        assert time.monotonic() - began < arguments[-1] * 60
        assert "The time is up" in done.stderr
        assert not json.loads(Path("out.json").read_text())["complete"]
        assert not started_by_this_test()
        shutil.rmtree(f"cache{number}")
    [journal], _ = read_journals(Path("results"))
    Path("gate").touch()
    shutil.move("results", "copied")
    cli("run", "--resume", "--results", "copied")
    [whole], _ = read_journals(Path("copied"))
    assert whole.trials[: len(journal.trials)] == journal.trials
    found = sorted((trial.label.split()[0], trial.status) for trial in whole.trials)
    assert found == [("batched", "ok"), ("gated", "ok"), ("list", "ok")]


@pytest.mark.parametrize("size", ["quick", "standard"])
def test_every_comparison_begins_with_its_baseline_and_its_likely_winner(size, monkeypatch):
    monkeypatch.setattr(Plan, "why_skipped", lambda *_: "")
    for comparison in grid.comparisons().values():
        plan = Plan(comparison, Request(size, stage="headline"))
        journal = open_journal(Path("results"), plan.header())
        baseline, rival = plan.due(journal, 0)
        assert baseline.matches(comparison.baseline), comparison.name
        assert rival.matches(comparison.likely_winner), comparison.name
        assert baseline.settings.work() == rival.settings.work()
        wider = Plan(comparison, replace(plan.request, stage="first repeat"))
        assert (wider.due(journal, 0), wider.due(journal, 1)) == (plan.cases, [])


def test_what_cannot_be_resumed_says_why():
    results = Path("results").absolute()
    request = Request(overrides={"workers": [1]}, results=str(results))
    resume.remember([Plan(grid.comparison("metadata"), request)], "given")
    asked = Request(results=str(results))
    assert resume.recall(asked, "given")[0].request == request
    assert resume.recall(asked, "other") is None
    [path] = results.rglob(resume.NAME)
    text = path.read_text()
    assert str(results) not in text
    stored = json.loads(text)
    for changed, message in [
        (text[:20], "is damaged"),
        (json.dumps(stored | {"format_version": 99}), "newer"),
        (json.dumps(stored | {"own_data": {"images": "gone"}}), "repeat the command"),
    ]:
        path.write_text(changed)
        with pytest.raises(UserError, match=message):
            resume.recall(asked, None)
    path.write_text(text)
    path.parents[2].rename(results / "other-hardware")
    with pytest.raises(UserError, match="it ran on other-hardware"):
        resume.recall(asked, None)
