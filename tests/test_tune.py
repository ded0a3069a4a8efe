"""`loaderbench tune`."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support import cli, pass_every_check

from loaderbench.cli import standalone
from loaderbench.stored.schema import Trial
from loaderbench.supervisor import recording
from loaderbench.system import limits
from loaderbench.tune import search
from loaderbench.tune.target import task_of

FACTORIES = """
import os, time
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

class Remote:
    def __len__(self):
        return 100_000
    def __getitem__(self, index):
        assert index % 2 == 0, "the sampler was replaced"
        info = get_worker_info()
        if info and info.num_workers > 2:
            time.sleep(1)  # torch is slow to notice a worker that dies while the others start
            os._exit(1)
        time.sleep(0.01)
        return index

def pair_up(samples):
    assert len(samples) == 5, "the batch size was changed"
    return {"x": torch.tensor(samples)}

def remote():
    return DataLoader(Remote(), 5, sampler=range(0, 100_000, 2), collate_fn=pair_up)

class Unsplit(IterableDataset):
    def __iter__(self):
        for _ in range(64):
            time.sleep(0.005)
            yield torch.rand(1)

def unsplit():
    return DataLoader(Unsplit(), 4, num_workers=2)

class Hungry:
    held = None
    def __len__(self):
        return 64
    def __getitem__(self, index):
        self.held = self.held or b"x" * 500 * 2**20
        time.sleep(0.005)
        return index

def hungry():
    return Hungry()

class Careless(list):
    def __getitem__(self, index):
        time.sleep(0.01)
        return index + bool(get_worker_info())

def careless():
    return DataLoader(Careless(range(32)), 4)

def number():
    return 3
"""


@pytest.fixture(autouse=True)
def factories(empty_folder):
    Path("my data.py").write_text(FACTORIES)


def tune(factory, *options):
    cli("tune", f"my data.py:{factory}", *options, "--json", "out.json")
    outcome = json.loads(Path("out.json").read_text())
    return outcome, {row["params"]["workers"]: row["status"] for row in outcome["tried"]}


def test_it_keeps_their_batching_and_never_recommends_a_crash():
    outcome, statuses = tune("remote", "--seconds", 50)
    assert outcome["best"]["params"]["workers"] == 2
    assert {status for workers, status in statuses.items() if workers > 2} == {"failed"}
    assert outcome["call"].startswith(
        "DataLoader(dataset, batch_size=5, sampler=sampler, collate_fn=pair_up, num_workers=2"
    )
    assert (outcome["original"]["params"]["workers"], outcome["original"]["ratio"]) == (0, 1)


def fails(*_):
    return Trial("", 0, "failed", "no room")


def is_interrupted(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("check", [fails, is_interrupted])
def test_what_could_not_be_checked_is_not_recommended(monkeypatch, capsys, check):
    def trial_of(case, task, repeat, bounds):
        found = {"settings": {"workers": 0}, "call": [], "length": None}
        epochs = [(100 * (1 + case.settings.workers), 1)]
        return Trial(case.label, repeat, "ok", "", epochs, peak_bytes=2**30, found=found)

    monkeypatch.setattr(search, "run_trial", trial_of)
    monkeypatch.setattr(recording, "run_trial", check)
    assert standalone.run(["tune", "my data.py:remote", "--json", "out.json"]) == 0
    outcome = json.loads(Path("out.json").read_text())
    assert (outcome["best"]["params"]["workers"], outcome["gain"]) == (0, 1)
    assert [row["params"]["workers"] for row in outcome["tried"] if row["rank"]] == [0]
    assert ("could not be checked: no room" in capsys.readouterr().out) == (check is fails)


def test_the_gain_is_the_best_speed_over_the_original_one(monkeypatch, capsys):
    """The search runs as usual, on trials that take their speed from this table."""
    speeds = {0: 100, 1: 150, 2: 300, 4: 303}

    def trial_of(case, task, repeat, bounds):
        found = {"settings": {"workers": 0}, "call": ["batch_size=5"], "length": None}
        epochs = [(speeds[case.settings.workers], 1)]
        return Trial(case.label, repeat, "ok", "", epochs, peak_bytes=2**30, found=found)

    monkeypatch.setattr(search, "run_trial", trial_of)
    pass_every_check(monkeypatch)
    monkeypatch.setattr(limits, "usable_cores", lambda: 2)
    assert standalone.run(["tune", "my data.py:remote", "--json", "out.json"]) == 0
    outcome = json.loads(Path("out.json").read_text())
    assert outcome["gain"] == pytest.approx(3)
    assert (
        "batch_size=5, num_workers=2, prefetch_factor=2, persistent_workers=True" in outcome["call"]
    )
    assert "300 samples/s in 1,024 MiB. That is 3.00× what you had" in capsys.readouterr().out


def test_it_never_recommends_duplicates_even_if_they_are_what_the_user_had():
    outcome, statuses = tune("unsplit", "--seconds", 70)
    assert (statuses[2], outcome["gain"]) == ("wrong", None)
    assert outcome["best"]["params"]["workers"] < 2


def test_a_setting_that_changes_the_samples_is_not_recommended():
    found = search.Search(task_of(["my data.py:careless"], None), None, 120, 32, lambda _: None)
    found.measure_theirs()
    faster = replace(found.theirs, workers=2)
    assert found.attempt(faster) > 0
    found.trials[faster][0].epochs = [(10**6, 1)]
    found.check_winner()
    assert (found.best(), found.trials[faster][0].status) == (found.theirs, "wrong")


def test_it_stays_within_the_ram():
    outcome, statuses = tune("hungry", "--ram", "1100M", "--batch-size", 4, "--seconds", 50)
    assert "out-of-memory" in statuses.values()
    assert outcome["best"]["peak_bytes"] < 1100 * 2**20


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("my data.py", "write it as FILE.py:FACTORY"),
        ("gone.py:make", "gone.py: No such file"),
        ("my data.py:number", "returned int, not a Dataset"),
    ],
)
def test_bad_input(target, message):
    assert message in cli("tune", target, code=2).stderr


SCRIPT = """
import sys, time, torch
from torch.utils.data import DataLoader, IterableDataset

class Slow(list):
    def __getitem__(self, index):
        time.sleep(0.01)
        return index

class Batched(DataLoader):
    def __iter__(self):
        for batch in super().__iter__():
            yield batch, torch.nested.as_nested_tensor([batch], layout=torch.jagged)

class Endless(IterableDataset):
    def __iter__(self):
        while True:
            yield torch.rand(16, 2), torch.eye(16).to_sparse()

if sys.argv[1] == "broken":
    open("missing.yaml")
checks = DataLoader(range(64), 8)
training = {
    "subclass": Batched(Slow(range(9000)), 4, shuffle=True, pin_memory=True),
    "endless": DataLoader(Endless(), None, num_workers=2),
}[sys.argv[1]]
with torch.no_grad():
    list(checks)
for batch in training:
    open("trained", "w")
"""


def first_trial(case, loader=None):
    Path("train.py").write_text(SCRIPT)
    task = task_of([sys.executable, "train.py", case], loader)
    found = search.Search(task, None, 120, 32, lambda _: None)
    found.measure_theirs()
    assert not Path("trained").exists()
    return found, found.trials[found.theirs][0]


def test_a_script_is_tuned_by_its_training_loader_as_the_class_that_it_is():
    found, trial = first_trial("subclass")
    assert (trial.status, found.found["loader"]) == ("ok", 2)
    assert found.found["loaders"][1].startswith("the Batched of Slow at train.py:")
    assert found.attempt(replace(found.theirs, workers=2)) > 0
    call = found.call(found.theirs)
    assert call.startswith("Batched(dataset, batch_size=4, shuffle=True")
    assert "pin_memory=True" in call


def test_an_endless_stream_that_batches_itself_is_counted_by_its_samples():
    _, trial = first_trial("endless")
    assert (trial.status, trial.found["seen"] % 16) == ("ok", 0)


def test_another_loader_can_be_chosen():
    found, _ = first_trial("subclass", loader=1)
    assert (found.theirs.batch_size, found.found["length"]) == (8, 64)


def test_the_scripts_own_error_is_shown():
    Path("train.py").write_text(SCRIPT)
    shown = cli("tune", "--", sys.executable, "train.py", "broken", code=2).stderr
    assert "FileNotFoundError" in shown
    assert "missing.yaml" in shown
    assert "'absent'" in cli("tune", "--", sys.executable, "-c", "import absent", code=2).stderr


@pytest.mark.parametrize(("kit_speed", "wins"), [(320, False), (400, True)])
def test_the_kit_is_recommended_only_where_it_wins(monkeypatch, kit_speed, wins):
    def trial_of(case, task, repeat, bounds):
        found = {"settings": {"workers": 0}, "call": [], "length": None, "kit_fits": True}
        speed = kit_speed if task.with_kit else 300 if case.settings.workers else 100
        return Trial(case.label, repeat, "ok", "", [(speed, 1)], peak_bytes=2**30, found=found)

    monkeypatch.setattr(search, "run_trial", trial_of)
    pass_every_check(monkeypatch)
    assert standalone.run(["tune", "my data.py:remote", "--json", "out.json"]) == 0
    outcome = json.loads(Path("out.json").read_text())
    assert outcome["call"].startswith("from loaderbench.kit import DataLoader\n") == wins
    assert outcome["gain"] == pytest.approx(4 if wins else 3)
