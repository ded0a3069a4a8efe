"""Limits and devices that this machine does not have, as the kernel and NVML would report them."""

from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from loaderbench.contract import Unsupported
from loaderbench.system import limits, nvml
from loaderbench.system.memory import pagecache

UUIDS = ["GPU-aa11-0", "GPU-aa22-0", "GPU-bb33-0"]


@pytest.mark.parametrize(
    ("most", "high", "limit"), [("max", 5000, 5000), (4000, "max", 4000), (9000, 7000, 7000)]
)
def test_the_lower_of_a_cgroups_two_limits_counts(most, high, limit, monkeypatch):
    Path("memory.max").write_text(f"{most}\n")
    Path("memory.high").write_text(f"{high}\n")
    monkeypatch.setattr(limits, "_groups", lambda _: [Path()])
    monkeypatch.setattr(limits, "_memory_limits", limits._memory_limits.__wrapped__)
    assert limits.usable_ram() == limits.free_ram()[0] == limit


def test_a_cold_cache_is_not_taken_on_trust_on_gpfs(monkeypatch):
    Path("a.npy").write_bytes(b"1")
    mount = SimpleNamespace(mountpoint="/", fstype="gpfs")
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [mount])
    with pytest.raises(Unsupported, match="gpfs"):
        pagecache.evict(["a.npy"])


@pytest.mark.parametrize(
    ("visible", "seen"),
    [
        (None, [0, 1, 2]),
        ("2,0", [2, 0]),
        ("GPU-aa2, GPU-b", [1, 2]),
        ("GPU-aa", []),
        ("1,7,0", [1]),
        ("", []),
    ],
)
def test_every_visible_gpu_is_watched_and_a_short_uuid_is_matched(visible, seen, monkeypatch):
    driver = SimpleNamespace(
        NVMLError=OSError,
        nvmlInit=lambda: None,
        nvmlDeviceGetCount=lambda: len(UUIDS),
        nvmlDeviceGetHandleByIndex=int,
        nvmlDeviceGetUUID=UUIDS.__getitem__,
        nvmlDeviceGetComputeRunningProcesses=lambda n: [
            SimpleNamespace(pid=5, usedGpuMemory=10**n)
        ],
    )
    monkeypatch.setattr(nvml, "pynvml", driver)
    monkeypatch.setattr(nvml, "_devices", nvml._devices.__wrapped__)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert nvml._devices() == seen
    assert (nvml.used_by([5]) or 0) == sum(10**n for n in seen)
