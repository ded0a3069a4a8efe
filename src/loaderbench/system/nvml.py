"""This module reads the NVIDIA GPUs that torch would use through NVML, without importing torch."""

import functools
import itertools
import os
from collections.abc import Collection
from typing import Any

try:
    import pynvml
except ImportError:  # an extra of loaderbench-lite, as other packages own a module of this name
    pynvml = None


def _named(name: str, every: list[Any]) -> Any:
    """Return the GPU that an entry of CUDA_VISIBLE_DEVICES names, or None.

    CUDA takes a number, or any start of a UUID that only one GPU has.
    """
    if name.isdigit():
        return every[int(name)] if int(name) < len(every) else None
    if name.startswith("MIG-"):
        return pynvml.nvmlDeviceGetHandleByUUID(name)
    found = [one for one in every if pynvml.nvmlDeviceGetUUID(one).startswith(name)]
    return found[0] if name.startswith("GPU-") and len(found) == 1 else None


@functools.cache
def _devices() -> list[Any]:
    """Return the visible GPUs. Trials run in PCI bus order, which is NVML's order too."""
    if not pynvml:
        return []
    try:
        pynvml.nvmlInit()
        every = list(map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount())))
        if (names := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
            return every
        named = (_named(name.strip(), every) for name in names.split(","))
        return list(itertools.takewhile(lambda one: one is not None, named))
    except pynvml.NVMLError:
        return []


def count() -> int:
    return len(_devices())


def present() -> bool:
    return count() > 0


def missing_binding() -> str:
    """Return what to install if a GPU cannot be seen for want of NVML's binding, or else ''."""
    if pynvml or not os.path.exists("/dev/nvidiactl"):
        return ""
    return "The GPU is ignored, because NVML's binding is missing: pip install nvidia-ml-py"


def describe() -> tuple[str, str]:
    """Return the first GPU's name and the driver's version, both empty without a GPU."""
    if not present():
        return "", ""
    return pynvml.nvmlDeviceGetName(_devices()[0]), pynvml.nvmlSystemGetDriverVersion()


def used_by(pids: Collection[int]) -> int | None:
    """Return the GPU memory of these processes in bytes, or None if the driver names none.

    That happens in a PID namespace, and under Windows' WDDM.
    """
    try:
        running = [
            p for one in _devices() for p in pynvml.nvmlDeviceGetComputeRunningProcesses(one)
        ]
    except pynvml.NVMLError:
        return None
    sizes = [p.usedGpuMemory for p in running if p.pid in pids and p.usedGpuMemory is not None]
    return sum(sizes) if sizes else None


def used_in_all(gpus: int) -> int | None:
    """Return the bytes that all processes use on the first `gpus` GPUs, or None if NVML fails."""
    try:
        return sum(int(pynvml.nvmlDeviceGetMemoryInfo(one).used) for one in _devices()[:gpus])
    except pynvml.NVMLError:
        return None
