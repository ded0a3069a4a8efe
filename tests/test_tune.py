"""`loaderbench tune`."""

import json
import random
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support import cli, make_up_trials, pass_every_check

from loaderbench.cli import execute
from loaderbench.contenders.target import task_of
from loaderbench.stored.schema import Trial
from loaderbench.supervisor import recording
from loaderbench.system import limits
from loaderbench.tune import proof, rounds, search
from loaderbench.tune.standings import KIT, case_of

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
        for index in range(64):
            time.sleep(0.005)
            yield torch.rand(1), index % 4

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
def factories(empty_folder, monkeypatch):
    monkeypatch.setattr(search, "TRIAL_S", 0.3)
    monkeypatch.setattr(proof, "CHECKED_S", 1)
    monkeypatch.setattr(limits, "usable_cores", lambda: 2)
    monkeypatch.setattr(rounds, "MOST_WORKERS_PER_CORE", 2)
    Path("my data.py").write_text(FACTORIES)


def tune(factory, *options):
    assert execute(["tune", f"my data.py:{factory}", *options, "--seconds=300", "--json=o"]) == 0
    outcome = json.loads(Path("o").read_text())
    return outcome, {row["params"]["workers"]: row["status"] for row in outcome["tried"]}


def test_it_keeps_their_batching_and_never_recommends_a_crash():
    outcome, statuses = tune("remote", "--no-cache")
    assert outcome["best"]["params"]["workers"] == 2
    assert {status for workers, status in statuses.items() if workers > 2} == {"failed"}
    assert outcome["call"].startswith(
        "DataLoader(Remote(), 5, sampler=range(0, 100_000, 2), collate_fn=pair_up, num_workers=2"
    )
    assert (outcome["original"]["params"]["workers"], outcome["original"]["ratio"]) == (0, 1)


def fails(*_):
    return Trial("", 0, "failed", "no room")


def is_interrupted(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("check", [fails, is_interrupted])
def test_what_could_not_be_checked_is_not_recommended(monkeypatch, capsys, check):
    def trial_of(case, task):
        found = {"settings": {"workers": 0}, "length": None}
        epochs = [(100 * (1 + case.settings.workers), 1)]
        return Trial(case.label, 0, "ok", "", epochs, peak_bytes=2**30, found=found)

    make_up_trials(monkeypatch, trial_of)
    monkeypatch.setattr(recording, "run_trial", check)
    assert execute(["tune", "my data.py:remote", "--json", "out.json"]) == 0
    outcome = json.loads(Path("out.json").read_text())
    assert (outcome["best"]["params"]["workers"], outcome["gain"]) == (0, 1)
    assert [row["params"]["workers"] for row in outcome["tried"] if row["rank"]] == [0]
    assert ("could not be checked: no room" in capsys.readouterr().out) == (check is fails)


def test_the_gain_is_the_best_speed_over_the_original_one(monkeypatch, capsys):
    """The search runs as usual, on trials that take their speed from this table."""
    speeds = {0: 100, 1: 150, 2: 300, 4: 303}

    def trial_of(case, task):
        found = {"settings": {"workers": 0}, "length": None}
        epochs = [(speeds[case.settings.workers], 1)]
        return Trial(case.label, 0, "ok", "", epochs, peak_bytes=2**30, found=found)

    make_up_trials(monkeypatch, trial_of)
    pass_every_check(monkeypatch)
    assert execute(["tune", "my data.py:remote", "--json", "out.json"]) == 0
    outcome = json.loads(Path("out.json").read_text())
    assert outcome["gain"] == pytest.approx(3)
    assert outcome["call"].endswith("tuned(loader, num_workers=2, persistent_workers=True)")
    assert "300 samples/s in 1,024 MiB. That is 3.00× what you had" in capsys.readouterr().out


def test_a_lead_within_the_noise_is_named_and_not_recommended(monkeypatch, capsys):
    rng = random.Random(0)

    def trial_of(case, task):
        found = {"settings": {"workers": 0}, "length": None}
        speed = (115 if case.settings.workers else 100) * rng.lognormvariate(0, 0.15)
        return Trial(case.label, 0, "ok", "", [(speed, 1)], peak_bytes=2**30, found=found)

    make_up_trials(monkeypatch, trial_of)
    pass_every_check(monkeypatch)
    outcome, _ = tune("remote")
    assert (outcome["best"]["params"]["workers"], outcome["gain"]) == (0, 1)
    assert "but that is within the noise" in capsys.readouterr().out


def test_it_never_recommends_duplicates_even_if_they_are_what_the_user_had():
    outcome, statuses = tune("unsplit")
    assert (statuses[2], outcome["gain"]) == ("wrong", None)
    assert outcome["best"]["params"]["workers"] < 2


def test_a_setting_that_changes_the_samples_is_not_recommended():
    found = search.Search(task_of(["my data.py:careless"], None), Path.cwd())
    standings = found.standings
    faster = case_of(replace(standings.original.settings, workers=2))
    found.measure([[faster]])
    standings.trials[faster][0].epochs = [(10**6, 1)]
    assert standings.winner() == faster
    found.check_winner()
    assert (standings.winner(), standings.status(faster)) == (standings.original, "wrong")


def test_it_stays_within_the_ram():
    outcome, statuses = tune("hungry", "--ram=1100M", "--no-cache", "--batch-size=4")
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

if sys.argv[1] == "alone":
    import socket
    only_one = socket.socket(socket.AF_UNIX)
    only_one.bind("\\0" + __file__[-90:])
if sys.argv[1] == "broken":
    open("missing.yaml")
checks = DataLoader(range(64), 8)
training = {
    "subclass": Batched(Slow(range(9000)), 4, shuffle=True, pin_memory=True),
    "alone": DataLoader(range(64), 4, shuffle=True),
    "busy": DataLoader(range(64), 4, shuffle=True),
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
    found = search.Search(task, Path.cwd())
    assert not Path("trained").exists()
    return found, found.standings.trials[found.standings.original][0]


def test_a_script_is_tuned_by_its_training_loader_as_the_class_that_it_is():
    found, trial = first_trial("subclass")
    assert (trial.status, found.found["loader"]) == ("ok", 2)
    assert found.found["loaders"][1].startswith("the Batched of Slow at train.py:")
    with_workers = case_of(replace(found.standings.original.settings, workers=2))
    found.measure([[with_workers]])
    assert found.standings.is_usable(with_workers)
    code = found.candidates.patch_of(with_workers).code
    assert "(Batched(Slow(range(9000)), 4, shuffle=True, pin_memory=True), num_workers=2" in code


@pytest.mark.skipif(sys.platform != "linux", reason="slices are for Linux")
@pytest.mark.parametrize("script", ["busy", "alone"])
def test_a_scripts_settings_take_turns_unless_two_copies_cannot_start(script):
    found, _ = first_trial(script)
    original = found.standings.original
    with_a_worker = case_of(replace(original.settings, workers=1))
    found.measure([[original, with_a_worker]])
    one, other = (found.standings.trials[case][-1] for case in (original, with_a_worker))
    assert (one.status, other.status) == ("ok", "ok")
    assert (one.heat == other.heat != "") == (script == "busy")


def test_an_endless_stream_that_batches_itself_is_counted_by_its_samples():
    _, trial = first_trial("endless")
    assert (trial.status, trial.found["seen"] % 16) == ("ok", 0)


def test_another_loader_can_be_chosen():
    found, _ = first_trial("subclass", loader=1)
    assert (found.standings.original.settings.batch_size, found.found["length"]) == (8, 64)


def test_the_scripts_own_error_is_shown():
    Path("train.py").write_text(SCRIPT)
    shown = cli("tune", "--", sys.executable, "train.py", "broken", code=2).stderr
    assert "FileNotFoundError" in shown
    assert "missing.yaml" in shown
    assert "'absent'" in cli("tune", "--", sys.executable, "-c", "import absent", code=2).stderr


@pytest.mark.parametrize(("kit_speed", "wins"), [(305, False), (400, True)])
def test_the_kit_is_recommended_only_where_it_wins(monkeypatch, kit_speed, wins):
    def trial_of(case, task):
        found = {"settings": {"workers": 0}, "length": None, "kit_fits": True}
        speed = kit_speed if case.strategy == KIT else 300 if case.settings.workers else 100
        return Trial(case.label, 0, "ok", "", [(speed, 1)], peak_bytes=2**30, found=found)

    make_up_trials(monkeypatch, trial_of)
    pass_every_check(monkeypatch)
    assert execute(["tune", "my data.py:remote", "--json", "out.json"]) == 0
    outcome = json.loads(Path("out.json").read_text())
    assert ("use_kit=True" in outcome["call"]) == wins
    assert outcome["gain"] == pytest.approx(4 if wins else 3)
