"""The patch that `tune` writes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import cli

from loaderbench.cli import execute
from loaderbench.contenders import torchrun
from loaderbench.contract import Settings
from loaderbench.system import limits
from loaderbench.trial.messages import Site
from loaderbench.tune import proof, rounds, search
from loaderbench.tune.edit import Edit, changed_arguments
from loaderbench.tune.patch import NoSafePatch, patch_for

CACHE = [("Cache", {"through": 'x = read("é")', "ram_gib": 2})]
WORKERS = Edit([], False, {"num_workers": 4})


def patched(source, edit, *lines, direct=True, name="my train.py"):
    """Return the file as `git apply` leaves it. The loader is built by the calls on `lines`."""
    source = source if isinstance(source, bytes) else source.encode()
    (path := Path(name).resolve()).write_bytes(source)
    sites = [Site(str(path), line, [], direct and not n) for n, line in enumerate(lines)]
    Path("faster.diff").write_bytes(patch_for(edit, sites).diff())
    assert path.read_bytes() == source
    subprocess.run(["git", "apply", "faster.diff"], check=True, capture_output=True)
    compile(path.read_bytes(), name, "exec")
    return path.read_bytes()


@pytest.mark.parametrize(
    ("call", "edit", "after"),
    [
        ("(d, sampler=s, num_workers=a.n)", WORKERS, "(d, sampler=s, num_workers=4)"),
        ("(d, 8, sampler=(s))", WORKERS, "(d, 8, sampler=(s), num_workers=4)"),
        (
            "(d, num_workers=a.n)",
            Edit([], False, {"persistent_workers": True, "prefetch_factor": 4}),
            "(d, num_workers=a.n, persistent_workers=a.n > 0, prefetch_factor=4 if a.n else None)",
        ),
        ("(d, (8))", WORKERS, "(d, (8), num_workers=4)"),
        ("(d, 8, 0, s, None, 2)", WORKERS, "(d, 8, 0, s, None, 4)"),
        ("(\n  d,  # é\n  8,\n)", WORKERS, "(\n  d,  # é\n  8,\n  num_workers=4,\n)"),
        (
            "(d, num_workers=2, prefetch_factor=4)",
            Edit([], False, {"num_workers": 0}),
            "(d, num_workers=0, prefetch_factor=None)",
        ),
    ],
)
def test_only_the_arguments_that_are_meant_change(call, edit, after):
    assert patched(f"x = DataLoader{call}\n", edit, 1).decode() == f"x = DataLoader{after}\n"


def test_the_kits_names_hide_none_of_the_users():
    source = '"""Mine."""\nfrom torch.utils.data import DataLoader\n\nx = DataLoader(dataset=d)\n'
    assert patched(source, Edit(CACHE, True, {}), 4).decode().splitlines()[2:] == [
        "from loaderbench.kit import Cache, DataLoader as KitDataLoader, rewritten",
        "",
        "x = KitDataLoader(dataset=rewritten(d, Cache(through='x = read(\"\\xe9\")', ram_gib=2)))",
    ]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("# a", "# coding: latin-1").encode("latin-1"),
        lambda text: text.replace("# a", "#\x0c a").encode(),
    ],
)
def test_a_file_keeps_the_way_in_which_it_was_saved(saved):
    source = "# a\nimport torch\né = 'é'; x = make(d)\n"
    after = "# a\nimport torch\nfrom loaderbench.kit import tuned\n"
    after += "é = 'é'; x = tuned(make(d), num_workers=4)\n"
    assert patched(saved(source), WORKERS, 3, direct=False) == saved(after)


def test_a_patch_applies_in_a_subfolder_of_a_repository(monkeypatch):
    subprocess.run(["git", "init", "-q"], check=True)
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    assert patched("DataLoader(d)\n", WORKERS, 1) == b"DataLoader(d, num_workers=4)\n"


def test_a_helper_that_builds_other_loaders_is_patched_where_it_is_called():
    source = "def make(d):\n    return DataLoader(d, **options)\na = make(train)\nb = make(test)\n"
    after = patched(source, WORKERS, 2, 3).decode()
    assert after.splitlines()[1:] == [
        "    return DataLoader(d, **options)",
        "from loaderbench.kit import tuned",
        "a = tuned(make(train), num_workers=4)",
        "b = make(test)",
    ]


def test_a_function_that_trains_is_patched_however_often_it_is_named():
    source = "def work(d):\n    x = DataLoader(d)\n    return fit(y)\nwork(a)\nspawn(work)\n"
    assert b"x = DataLoader(d, num_workers=4)" in patched(source, WORKERS, 2, 4)


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("\nx = {k: DataLoader(d[k]) for k in d}\n", "builds other loaders too"),
        ("for epoch in e:\n    x = DataLoader(d)\n", "built in a loop"),
    ],
)
def test_no_patch_is_made_where_it_would_reach_what_was_not_checked(source, why):
    with pytest.raises(NoSafePatch, match=why):
        patched(source, Edit(CACHE, False, {}), 2)


def test_workers_that_are_added_are_told_to_persist():
    own = Settings(workers=0, persistent=True)
    assert changed_arguments(own, Settings(workers=2)) == {
        "num_workers": 2,
        "persistent_workers": True,
    }
    assert changed_arguments(Settings(workers=2, prefetch=8), own) == {"num_workers": 0}


@pytest.mark.parametrize("words", ["tune --patch", "tune --html", "doctor --html", "run --html"])
@pytest.mark.parametrize("text", ["import torch", "\n" * 70 + "import torch", "Diff = 1"])
def test_a_file_of_another_kind_is_not_replaced(words, text):
    Path("train.py").write_text(text)
    done = cli(*words.split(), "train.py", "--", sys.executable, "train.py", code=2)
    assert "would be replaced" in done.stderr
    assert Path("train.py").read_text() == text


def test_torchrun_becomes_one_rank_of_the_same_script():
    options = ["--nnodes=1:2", "--nproc_per_node", "4", "--standalone", "-m"]
    job = torchrun.job_of(["python", "-m", "torch.distributed.run", *options, "train", "--lr", "1"])
    assert (job.ranks_per_node, job.ranks) == (4, 8)
    assert job.one_rank[-5:] == ["python", "-m", "train", "--lr", "1"]
    assert "WORLD_SIZE=1" in job.one_rank


SCRIPT = """
import os, random, time
import torch, torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler

class Slow:
    def __len__(self):
        return {length}
    def __getitem__(self, index):
        x = time.sleep(0.01) or torch.full([8], float(index))
        x += random.random()
        return x, index

with open("starts", "a") as file:
    print(len(os.sched_getaffinity(0)), file=file)
dist.init_process_group("gloo")
data = Slow()
train_sampler = DistributedSampler(data)
loader = DataLoader(data, 4, sampler=train_sampler)
for x, index in loader:
    with open(f"rank{{dist.get_rank()}}", "a") as file:
        print(*index.tolist(), file=file)
"""
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
TORCHRUN += ["--local-addr=127.0.0.1", "--nproc-per-node=2", "train.py"]


@pytest.fixture
def short_trials(monkeypatch):
    monkeypatch.setattr(search, "TRIAL_S", 0.3)
    monkeypatch.setattr(proof, "CHECKED_S", 1)
    monkeypatch.setattr("loaderbench.tune.candidates.FILLING_S", 0.3)


@pytest.mark.skipif(sys.platform != "linux", reason="it sets the cores of a rank")
def test_a_script_under_torchrun_gets_a_checked_patch_that_keeps_its_sampler(
    short_trials, capsys, page
):
    Path("train.py").write_text(source := SCRIPT.format(length=64))
    options = ["--patch=faster.diff", "--step-ms=5", "--json=out.json", "--seconds=300"]
    assert execute(["tune", *options, "--html=page.html", "--", *TORCHRUN]) == 0
    outcome, shown = json.loads(Path("out.json").read_text()), capsys.readouterr().out
    assert Path("train.py").read_text() == source
    assert not Path("rank0").exists()
    assert set(Path("starts").read_text().split()) == {str(max(1, limits.usable_cores() // 2))}
    assert (outcome["patch"], outcome["best"]["checked"]) == ("faster.diff", "values")
    assert outcome["cache"]["through"].startswith("x = time.sleep")
    assert [step["name"] for step in outcome["steps"] if step["random"]] == ["x += random.random()"]
    assert outcome["epoch_s"]["after"] < outcome["epoch_s"]["before"]
    assert "With a step of 5 ms, an epoch should take" in shown
    page.goto(Path("page.html").absolute().as_uri())
    assert page.locator(".answer").inner_text() in " ".join(shown.split())
    assert page.locator(".code code").text_content() == outcome["call"]
    assert "Of 64 samples, each comes exactly once" in page.locator(".account").first.inner_text()
    assert "x += random.random()" in page.locator(".steps").inner_text()
    gain = page.locator(".bars .chosen .value").first.inner_text().partition("×")[0]
    assert float(gain) == pytest.approx(outcome["gain"], rel=0.01)

    subprocess.run(["git", "apply", "faster.diff"], check=True)
    after = Path("train.py").read_text()
    assert "sampler=train_sampler" in after and "shuffle" not in after
    subprocess.run(TORCHRUN, check=True, capture_output=True)
    shares = [Path(f"rank{rank}").read_text().split() for rank in range(2)]
    assert sorted(map(int, shares[0] + shares[1])) == list(range(64))


def test_a_slow_script_is_started_once_for_the_search(short_trials, monkeypatch):
    monkeypatch.setattr(search, "SLOW_START_S", 0)
    monkeypatch.setattr(rounds, "PROMISING", 1)
    for name, value in torchrun.ONE_RANK.items():
        monkeypatch.setenv(name, str(value))
    Path("train.py").write_text("import time; time.sleep(3)" + SCRIPT.format(length=10**6))
    task = search.ScriptTask([sys.executable, "train.py"], None)
    found = search.Search(task, Path.cwd(), search.Wishes(seconds=600))
    found.inspect()
    found.measure(found.planner.promising())
    assert len(Path("starts").read_text().split()) == 2  # its own trial, and the steps
    cached = [case for case in found.standings.trials if "cache" in case.strategy]
    assert {found.standings.trials[case][0].reason for case in cached} == {""}
    assert found.candidates.unfilled_bytes(cached[0]) > 10**8
    assert os.path.exists(found.candidates.snapshot.command[-1])
