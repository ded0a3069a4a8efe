"""`loaderbench run FILE.py --set ranks=N`, on real ranks."""

import json
from pathlib import Path

import pytest
from support import cli, sets, started_by_this_test

BENCH = """
import random
import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset
from loaderbench import kit

dist.init_process_group("nccl")

class Jittered:
    def __init__(self, order=range(101)):
        self.order = list(order)
    def __len__(self):
        return len(self.order)
    def __getitem__(self, index):
        return torch.rand(2) + self.order[index], self.order[index]

def split(data, kind=DataLoader, **options):
    return kind(data, 4, sampler=DistributedSampler(data, **options))

def bench_seeded():
    return split(Jittered(), seed=dist.get_rank())

def bench_sound():
    return split(Jittered(), kit.DataLoader)

def bench_shuffled_list():
    return split(Jittered(random.sample(range(101), 101)))

class Stream(IterableDataset):
    place = 0
    def __iter__(self):
        for number in range(dist.get_rank(), 96, dist.get_world_size())[self.place :]:
            yield torch.rand(2), f"line {number}"

class Forgetful(DataLoader):
    def state_dict(self):
        return {}
    def load_state_dict(self, state):
        self.dataset.place = 20

def bench_stream():
    return Forgetful(Stream(), 4)
"""


def rows(*names):
    Path("bench.py").write_text(BENCH)
    targets = [f"bench.py:bench_{name}" for name in names]
    cli("run", *targets, *sets(ranks=2, seconds=0.1), "--json", "out.json")
    assert not started_by_this_test()
    return json.loads(Path("out.json").read_text())["rows"]


def test_a_split_that_overlaps_is_wrong_also_in_the_first_function():
    found = {row["strategy"]: row for row in rows("seeded", "shuffled_list", "sound")}
    for name in ("seeded", "shuffled_list"):
        wrong = found[name]
        assert (wrong["status"], wrong["rank"]) == ("wrong", None)
        assert wrong["repeated_samples"] - 1 == wrong["missing_samples"] == pytest.approx(25, abs=9)
        assert "repeated between the ranks" in wrong["reason"]
    sound = found["sound"]
    figures = "missing_samples", "repeated_samples", "mixing", "resume_lost_samples", "rank"
    assert [sound[name] for name in figures] == [0, 1, 1, 0, 1]
    assert "Every rank takes 13 steps. The order is new in each epoch" in sound["remark"]


def test_a_stream_is_counted_by_its_steady_field_and_so_is_its_resume():
    [row] = rows("stream")
    assert (row["status"], row["missing_samples"], row["repeated_samples"]) == ("ok", 0, 0)
    assert row["mixing"] < 0.4
    # Each rank was cut after 24 samples, and goes on from its 20th.
    assert (row["resume_lost_samples"], row["resume_repeated_samples"]) == (0, 8)
