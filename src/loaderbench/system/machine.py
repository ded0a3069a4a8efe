"""This module describes a run's hardware and software, with no host name, user name or path."""

import functools
import importlib.metadata
import importlib.util
import os
import platform
import re
import subprocess
import sysconfig
import time
from dataclasses import dataclass, replace
from pathlib import Path

from loaderbench.common.units import GIB
from loaderbench.kit.codecs import turbojpeg
from loaderbench.stored.schema import Machine
from loaderbench.system import limits, nvml, paging

UNKNOWN_COMMIT = "0" * 40
"""`UNKNOWN_COMMIT` is Git's own name for no commit, which a build from a tree without .git has."""
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
PEERS = (
    *("albumentations", "av", "datasets", "grain", "h5py", "litdata", "lmdb", "ray", "soundfile"),
    *("spdl", "tfrecord", "torchdata", "turboloader", "webdataset"),
    *("blosc2", "deflate", "hdf5plugin", "monai", "nibabel", "tensorstore", "zarr"),
)
LIBRARIES = {
    "torch": ["torch"],
    "torchvision": ["torchvision"],
    "torchcodec": ["torchcodec"],
    "numpy": ["numpy"],
    "pillow": ["pillow"],
    "opencv": ["opencv-python-headless", "opencv-python", "opencv-contrib-python"],
    "pandas": ["pandas"],
    "pyarrow": ["pyarrow"],
    "dali": ["nvidia-dali-cuda130", "nvidia-dali-cuda120"],
    "lance": ["pylance"],
    **{peer: [peer] for peer in PEERS},
}


def _cpu() -> str:
    if Path("/proc/cpuinfo").exists():
        match = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        if match:
            return match[1]
    return platform.processor() or platform.machine()


@functools.cache
def describe() -> Machine:
    """Describe this machine, named after its hardware unless LOADERBENCH_MACHINE gives a name."""
    cpu, cores, ram = _cpu(), limits.usable_cores(), limits.usable_ram()
    gpu, driver = nvml.describe()
    model = re.sub(r"\(R\)|\(TM\)|\bCPU\b|\bProcessor\b|@.*", "", cpu)
    name = os.environ.get("LOADERBENCH_MACHINE") or f"{model} {cores}c {round(ram / GIB)}g {gpu}"
    return Machine(
        name="-".join(re.findall(r"[a-z0-9]+", name.lower())) or "machine",
        os=f"{platform.system()} {platform.release().split('-')[0]}",
        arch=platform.machine(),
        cpu=cpu,
        cores=cores,
        ram_bytes=ram,
        gpu=gpu,
        driver=driver,
    )


def measured() -> Machine:
    """Describe this machine with what only a run's header has: its paging and allocator."""
    return replace(
        describe(),
        fault_s=paging.fault_seconds(),
        huge_pages=paging.huge_pages(),
        allocator_variables=paging.inherited_variables(),
    )


def torch_cuda() -> str:
    """Return the CUDA version that torch was built for, or '' for a CPU build."""
    spec = importlib.util.find_spec("torch")
    if not spec or not spec.origin:
        return ""
    source = Path(spec.origin).with_name("version.py").read_text()
    match = re.search(r"^cuda\b.*= *['\"]([\d.]+)", source, re.MULTILINE)
    return match[1] if match else ""


def dali_package() -> str:
    """Return the name of the DALI package for the same major CUDA version as torch."""
    return "nvidia-dali-cuda120" if torch_cuda().startswith("12.") else "nvidia-dali-cuda130"


@functools.cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version() + "t" * FREE_THREADED}
    for library, packages in LIBRARIES.items():
        for package in packages:
            for distribution in importlib.metadata.distributions(name=package):
                found.setdefault(library, distribution.version)
    if turbojpeg.library():  # which does not tell its minor version
        found["turbojpeg"] = "3"
    return found | ({"cuda": torch_cuda()} if torch_cuda() else {})


@dataclass(frozen=True)
class Revision:
    commit: str
    timestamp: int
    dirty: bool = False


@functools.cache
def revision() -> Revision:
    """Return the commit of loaderbench itself. A build holds the one that it was made from."""
    root = Path(__file__).resolve().parents[3]
    if (root / ".git").exists() and (root / "asv.conf.json").exists():

        def git(*arguments: str) -> str:
            command = ["git", "-C", str(root), *arguments]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout

        try:
            commit, timestamp = git("log", "-1", "--format=%H %at").split()
            changes = git("status", "--porcelain", "src", "strategies", "benchmarks")
            return Revision(commit, int(timestamp), bool(changes))
        except (OSError, subprocess.CalledProcessError):
            pass
    stamp = Path(__file__).parents[1] / "commit.txt"
    if stamp.exists():
        commit, timestamp, *dirty = stamp.read_text().split()
        return Revision(commit, int(timestamp), bool(dirty))
    return Revision(os.environ.get("ASV_COMMIT") or UNKNOWN_COMMIT, int(time.time()))
