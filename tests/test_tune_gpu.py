"""What `tune` decides about a GPU, without one."""

import json
from pathlib import Path

import pytest
import torch
from support import make_up_trials, pass_every_check

from loaderbench.cli import execute
from loaderbench.stored.schema import Trial
from loaderbench.supervisor.session import Bounds, run_trial
from loaderbench.system import limits, nvml

FACTORY = """
import torch
def make():
    return torch.utils.data.DataLoader(range(8), 2, pin_memory=True)
"""


@pytest.fixture(autouse=True)
def gpu_is_present(empty_folder, monkeypatch):
    Path("pinning_data.py").write_text(FACTORY)
    monkeypatch.setattr(nvml, "present", lambda: True)
    monkeypatch.setattr(limits, "usable_cores", lambda: 4)


def tried(monkeypatch, trial_of):
    make_up_trials(monkeypatch, trial_of)
    pass_every_check(monkeypatch)
    assert execute(["tune", "pinning_data.py:make", "--json", "out.json"]) == 0
    return json.loads(Path("out.json").read_text())


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a GPU")
def test_a_gpu_that_torch_cannot_use_is_left_out_with_a_word(monkeypatch, capsys):
    devices = []

    def trial_of(case, task):
        """Their own loader really runs."""
        devices.append(case.settings.device)
        if len(task.rewrites) == 1:
            return run_trial(case, task, 0, Bounds(0, 60))
        return Trial(case.label, 0, "ok", "", [(9, 1)], peak_bytes=2**30, found={"length": 8})

    outcome = tried(monkeypatch, trial_of)
    assert (devices[0], set(devices[1:])) == ("cuda", {"cpu"})
    assert not any(row["params"]["pin"] for row in outcome["tried"])
    assert "Torch cannot use this machine's GPU" in capsys.readouterr().err


@pytest.mark.parametrize("pinning_helps", [True, False])
def test_pinning_is_decided_before_the_workers_are(monkeypatch, pinning_helps):
    order = []

    def trial_of(case, task):
        order.append((case.settings.workers, case.settings.pin))
        speed = (1 + min(case.settings.workers, 4)) * (1 + (case.settings.pin == pinning_helps))
        found = {"settings": {"workers": 0}, "length": None}
        return Trial(case.label, 0, "ok", "", [(speed, 1)], peak_bytes=2**30, found=found)

    outcome = tried(monkeypatch, trial_of)
    assert set(order[1:4]) == {(4, True), (4, False), (0, False)}
    assert {pin for workers, pin in order if workers in (2, 8)} == {pinning_helps}
    assert ("pin_memory=True" in outcome["call"]) == pinning_helps
