"""`loaderbench compare` and `loaderbench validate`."""

import json
from pathlib import Path

import pytest
from made_up import case, store
from stored import best, copy_of_results, rewrite, speed_up
from support import ROOT, cli

from loaderbench.contract.overrides import parse_overrides
from loaderbench.suite import grid
from loaderbench.suite.plan import Plan
from loaderbench.suite.request import Request


@pytest.fixture
def pair():
    cases = [case(name, 100, 400) for name in ("list", "arrow", "numpy", "shared")]
    return [store("metadata", *cases, day=day).path for day in (1, 2)]


def marked(*arguments, code):
    cli("compare", *arguments, "--json", "out.json", code=code)
    rows = json.loads(Path("out.json").read_text())["rows"]
    return {row["label"].split()[0]: row["changes"] for row in rows if row["changes"]}


def test_only_significant_changes_are_marked_and_only_regressions_fail(pair):
    speed_up(pair[1], "arrow", 0.98)
    assert marked(*pair, code=0) == {}
    speed_up(pair[1], "numpy", 0.3)
    assert marked(*pair, code=1) == {"numpy": ["slower"]}
    assert marked(*pair, "--threshold", 80, code=0) == {"numpy": ["slower"]}
    assert marked(*pair[::-1], code=0) == {"numpy": ["faster"]}


def test_more_memory_and_a_new_failure_are_regressions(pair):
    def change(record):
        if record.get("label", "").startswith("shared "):
            record["peak_bytes"] *= 2
        if record.get("label", "").startswith("arrow "):
            record["status"] = "wrong"

    rewrite(pair[1], change)
    assert marked(*pair, code=1) == {"shared": ["larger"], "arrow": ["ok, now wrong"]}


def test_a_file_that_cannot_be_read_is_no_pass(pair):
    for side, path in zip("ab", pair, strict=True):
        Path(side).mkdir()
        Path(side, "metadata.jsonl").write_bytes(path.read_bytes())
    cli("compare", "a", "b", code=0)
    Path("b/text.jsonl").write_text("<<<<<<< HEAD\n")
    assert "could not be read" in cli("compare", "a", "b", code=2).stderr


def verdicts(*arguments, code=0):
    shown = cli("compare", *arguments, "--json", "out.json", code=code).stdout
    return shown, {
        r["label"].split()[0]: r for r in json.loads(Path("out.json").read_text())["rows"]
    }


def test_unchanged_is_said_only_where_a_change_would_have_shown(pair):
    speed_up(pair[1], "arrow", 0.92)
    speed_up(pair[1], "numpy", 0.8)
    shown, rows = verdicts(*pair, code=1)
    assert {name: row["verdict"] for name, row in rows.items()} == {
        "list": "unchanged",
        "arrow": "inconclusive",
        "numpy": "changed",
        "shared": "unchanged",
    }
    assert "1 changed, 2 unchanged within 10%, 1 inconclusive." in shown


def test_a_slowdown_inside_the_noise_is_inconclusive_and_its_command_runs_that_case():
    one_trial = {"size": "quick", "repeats": 1}
    cases = [
        case("list", 100, 400, workers=w, start_method=m) for w, m in [(0, "fork"), (1, "spawn")]
    ]
    before = store("metadata", *cases, **one_trial).path
    after = store("metadata", case("list", 65, 400), cases[1], day=2, **one_trial).path
    shown = cli("compare", before, after, "--json", "out.json").stdout
    slower, same = json.loads(Path("out.json").read_text())["rows"][::-1]
    assert (slower["speed_ratio"], slower["verdict"]) == (pytest.approx(0.65), "inconclusive")
    assert same["verdict"] == "inconclusive"
    assert slower["settle"] in shown
    assert slower["settle"] == (
        "loaderbench run metadata --size quick --set strategy=list --set workers=0 "
        "--set start_method=fork --set repeats=5"
    )
    request = Request(overrides=parse_overrides(same["settle"].split()[6::2]))
    assert [one.label for one in Plan(grid.comparison("metadata"), request).cases] == [
        same["label"]
    ]
    cli("compare", before, after, "--strict", code=3)


def test_a_case_that_is_wrong_on_both_sides_is_no_pass(pair):
    for path in pair:
        rewrite(path, lambda r: r.get("label", "").startswith("arrow") and r.update(status="wrong"))
    row = verdicts(*pair, code=1)[1]["arrow"]
    assert (row["verdict"], row["changes"], row["regressed"]) == (
        "inconclusive",
        ["still wrong"],
        True,
    )


def test_different_work_is_refused_with_the_reason(pair):
    rewrite(
        pair[1], lambda record: "definition" in record and record.update(definition="metadata-9.1")
    )
    assert "workload definitions differ" in cli("compare", *pair, code=2).stderr
    store("metadata", case("list", 100, 400, items=10), size="quick")
    sizes = ["metadata,quick", "day1-standard"]
    assert "no case has the same settings" in cli("compare", *sizes, code=2).stderr
    assert "no readable stored run" in cli("compare", "numpy=0.1", sizes[1], code=2).stderr


def test_versions_side_by_side():
    store("text", case("loadtxt", 100, 400), case("manual", 240, 400), numpy="1.22.4")
    store("text", case("loadtxt", 1000, 400), case("manual", 240, 400))
    assert marked("numpy=2.4,text", "numpy=1.22,text", code=1) == {"loadtxt": ["slower"]}


def test_the_stored_results_are_valid():
    assert " 0 problems" in cli("validate", ROOT / "results").stdout


@pytest.mark.parametrize(
    ("field", "value", "problem"),
    [
        ("dirty", True, "uncommitted changes"),
        ("repeats", 9, "trials are missing"),
        ("data", "0123abcd", "private data"),
        ("reason", "see /home/someone/data", "absolute path"),
        ("peak_bytes", 1, "not the peak of its timeline"),
        ("warnings", ["busy"], "machine was busy"),
        ("run", "another", "its place does not match"),
        ("cases", None, "line 1 is damaged"),
    ],
)
def test_validator_names_the_file_and_the_problem(field, value, problem):
    path = best(copy_of_results(), "workers").path
    rewrite(path, lambda record: field in record and record.update({field: value}))
    lines = cli("validate", code=1).stdout.splitlines()
    assert any(line.startswith(str(path)) and problem in line for line in lines)


def test_a_slower_machine_is_not_blamed_on_the_code_nor_hides_its_fault(pair):
    for path, pace in zip(pair, (1000, 700), strict=True):
        rewrite(path, lambda r, pace=pace: "label" in r and r.update(more={"pace": pace}))
    for strategy, factor in {"list": 0.7, "arrow": 0.7, "numpy": 0.7 * 0.85, "shared": 0.7}.items():
        speed_up(pair[1], strategy, factor)
    shown, rows = verdicts(*pair, code=1)
    assert "The machine itself ran 0.70× as fast during B" in shown
    assert [name for name, row in rows.items() if row["verdict"] != "unchanged"] == ["numpy"]
    assert rows["numpy"]["speed_ratio"] == pytest.approx(0.85)
    assert rows["numpy"]["machine_speed_ratio"] == pytest.approx(0.7)

    rewrite(pair[1], lambda record: record.get("machine", {}).update(name="another"))
    assert len(marked(*pair, code=1)) == 4
