"""What `doctor` decides about a GPU, with a simulated one. test_gpu.py has the real thing."""

import copy
import json
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from support import MIB, cli

from loaderbench.doctor.agent import device, schema
from loaderbench.doctor.diagnosis import diagnose
from loaderbench.doctor.evidence import Evidence

GIB = 1024 * MIB
HANDLES = {"descriptors": 9, "mappings": 9}


class Gpu:
    """Two devices, of which the script uses the second. Work is queued, and time is made up."""

    def __init__(self):
        self.now = self.free_at = 0.0
        self.held, self.pinned_pool = GIB, 0

    def Event(self, enable_timing):
        event = SimpleNamespace(query=lambda: self.now >= event.stamp)

        def record(stream):
            assert stream == "stream of 1"
            event.stamp = max(self.now, self.free_at)

        event.record, event.elapsed_time = record, lambda end: 1000 * (end.stamp - event.stamp)
        return event

    def cuda(self):
        return SimpleNamespace(
            Event=self.Event,
            Stream=str,
            stream=nullcontext,
            is_initialized=lambda: True,
            is_current_stream_capturing=lambda: False,
            device_count=lambda: 2,
            current_stream="stream of {}".format,
            memory_allocated=lambda index: self.held * index,
            host_memory_stats=lambda: {"allocated_bytes.current": self.pinned_pool},
        )


@pytest.fixture
def gpu(monkeypatch):
    gpu = Gpu()

    def copy_at_6_gb_a_second(tensor, target):
        assert target == "cuda:1"
        gpu.now += tensor.nbytes / 6e9

    clock = SimpleNamespace(time=lambda: gpu.now, perf_counter=lambda: gpu.now)
    monkeypatch.setattr(device, "time", clock)
    monkeypatch.setattr(torch.Tensor, "to", copy_at_6_gb_a_second)
    return gpu


def diagnosis_of(*records, free_ram=100 * GIB, workers=0):
    facts = schema.LoaderFacts("loader", "Data", False, workers, 2, True, 8, "fork")
    Path("1.jsonl").write_text("".join(f"{schema.encode(one)}\n" for one in (facts, *records)))
    evidence = Evidence(["train"], 0, 16, free_ram, 100 * GIB)
    evidence.read_on(Path())
    return diagnose(evidence, "It ended.")


def trained(gpu, load_s, step_s, values=1, leak=0):
    """Each step waits for a batch, copies it once the device is free, and queues its work."""
    counts = schema.Counts(epochs=1)
    state, records = schema.State(loaders={"loader": counts}), []
    watcher = device.Device(SimpleNamespace(cuda=gpu.cuda(), strided=torch.strided), state)
    batch = {"x": torch.empty(values)}
    watcher.look()
    records += filter(None, [watcher.pageable_copy("loader", batch)])
    while gpu.now < 10:
        began = watcher.mark()
        gpu.now += load_s
        counts.wait_s += load_s
        watcher.waited(began, load_s, counts, at_edge=False)
        state.batches = counts.batches = counts.batches + 1
        watcher.look()
        gpu.now = max(gpu.now, gpu.free_at)
        batch["x"].to("cuda:1")
        gpu.free_at, gpu.held = gpu.now + step_s, gpu.held + leak
        records.append(schema.Tick(copy.deepcopy(state), handles=HANDLES, time=gpu.now))
    return diagnosis_of(*records)


def causes_in(diagnosis):
    return [finding.cause for finding in diagnosis.findings]


@pytest.mark.parametrize(
    ("load_s", "step_s", "idle"), [(0.09, 0.1, 0), (0.1, 0.07, 0.3), (0.1, 0.02, 0.8)]
)
def test_waiting_is_the_time_that_the_device_is_idle(gpu, load_s, step_s, idle):
    """In each of these, the host spends 90% of its time or more inside the loader."""
    diagnosis = trained(gpu, load_s, step_s)
    assert diagnosis.waiting_share == pytest.approx(idle, abs=0.02)
    assert ("is the bottleneck: the GPU is idle" in diagnosis.summary[0]) == (idle > 0.5)
    assert causes_in(diagnosis) == (["too-few-workers"] if idle else [])
    assert diagnosis.device_growth_bytes_per_s == 0


def test_a_costly_pageable_copy_is_named_with_its_share(gpu):
    [finding] = trained(gpu, 0, 0.06, values=30_000_000).findings
    assert (finding.cause, finding.where) == ("unpinned-copy", "loader")
    assert "20.0 ms to reach the GPU, which is 25% of each step" in finding.evidence


@pytest.mark.parametrize(("step_s", "pinned_pool"), [(0.5, 0), (0.06, 128 * MIB)])
def test_a_cheap_copy_and_a_script_that_pins_for_itself_are_left_alone(gpu, step_s, pinned_pool):
    gpu.pinned_pool = pinned_pool
    assert causes_in(trained(gpu, 0, step_s, values=30_000_000)) == []


def test_growth_on_the_device_is_named(gpu):
    diagnosis = trained(gpu, 0, 0.1, leak=MIB)
    assert causes_in(diagnosis) == ["device-growth"]
    assert diagnosis.device_growth_bytes_per_s == pytest.approx(10 * MIB, rel=0.1)
    assert "GPU memory is growing" in diagnosis.summary[1]


def test_pinned_blocks_count_toward_what_is_in_flight(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_pinned", lambda _: True)
    block = device.pinned_bytes([torch.empty(147 * MIB, dtype=torch.uint8)])
    assert block == 256 * MIB
    plain, pinned = (
        diagnosis_of(schema.FirstBatch("loader", 147 * MIB, {}, size), free_ram=8 * GIB, workers=8)
        for size in (0, block)
    )
    assert (causes_in(plain), causes_in(pinned)) == ([], ["in-flight"])
    assert "beside 4,352 MiB pinned, and RAM had" in pinned.findings[0].evidence


NEVER_IDLE = """
import time, types, torch

class Event:
    def __init__(self, enable_timing): pass
    def record(self, stream): pass
    def query(self): return True
    def elapsed_time(self, end): return 0

vars(torch.cuda).update(
    Event=Event, is_initialized=lambda: True, is_current_stream_capturing=lambda: False,
    device_count=lambda: 1, current_stream=str, memory_allocated=lambda index: 2**30,
)
for _ in torch.utils.data.DataLoader(range(250), collate_fn=lambda _: time.sleep(0.02)):
    pass
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the agent reads /proc")
def test_the_agent_books_a_real_loaders_waits_against_the_device():
    cli("doctor", "--seconds", 600, "--json", "out.json", "--", sys.executable, "-c", NEVER_IDLE)
    report = json.loads(Path("out.json").read_text())
    assert report["waiting_is_device_idle"]
    assert report["waiting_share"] < 0.25
