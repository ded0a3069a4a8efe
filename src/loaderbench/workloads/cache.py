"""This module manages the cache of generated data, a folder outside any checkout."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock

from loaderbench.common.errors import UserError
from loaderbench.common.units import MIB, show_bytes
from loaderbench.workloads.base import CLASSES, MANIFEST_VERSION, Manifest, Workload

SEED = 20240229
SPARE_DISK = 16 * MIB
MARK = "loaderbench-"


def root() -> Path:
    chosen = os.environ.get("LOADERBENCH_CACHE") or platformdirs.user_cache_dir("loaderbench")
    return Path(chosen).absolute()


def lock(name: str) -> FileLock:
    root().mkdir(parents=True, exist_ok=True)
    return FileLock(root() / f"{name}.lock")


def scratch_root() -> Path:
    folder = root() / f"{MARK}scratch"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def entries() -> list[Path]:
    """Return the cache's folders that this module has named.

    The root may hold the user's own folders too.
    """
    ours = re.compile(rf"{MARK}(scratch|\d+-[\w-]+-(\d+-v\d+|own-[0-9a-f]+)(\.partial)?)")
    named = (path for path in root().glob(f"{MARK}*") if ours.fullmatch(path.name))
    return sorted(path for path in named if path.is_dir() and not path.is_symlink())


def require_disk(needed: int) -> None:
    free = shutil.disk_usage(scratch_root()).free
    if needed + SPARE_DISK > free:
        raise UserError(
            f"{root()}: not enough free disk: the data needs about {show_bytes(needed)} and "
            f"{show_bytes(free)} is free. Choose a smaller --size, run `loaderbench clean`, "
            "or set LOADERBENCH_CACHE to a larger disk."
        )


def folder_for(name: str) -> Path:
    return root() / f"{MARK}{MANIFEST_VERSION}-{name}"


def build_once(folder: Path, disk_bytes: int, build: Callable[[Path], Manifest]) -> Path:
    """Fill a folder unless it is there. It appears whole or not at all, whoever else is running."""
    with lock("data"):
        if not is_whole(folder):
            draft = folder.with_name(f"{folder.name}.partial")
            for stale in (draft, folder):
                shutil.rmtree(stale, ignore_errors=True)
            require_disk(disk_bytes)
            draft.mkdir()
            try:
                build(draft).save(draft)
                if hasattr(os, "sync"):
                    os.sync()  # write-back must not fall into a trial
                draft.rename(folder)
            except OSError as error:
                error.filename = error.filename or str(folder)
                raise
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder


def is_whole(folder: Path) -> bool:
    try:
        names = [*Manifest.load(folder).paths, "labels.npy", "reference.npy", "probes.npy"]
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return all((folder / name).exists() for name in names)


def generated_folder(workload: Workload, variant: str, items: int) -> Path:
    return folder_for(
        "-".join(filter(None, [workload.name, variant, f"{items}-v{workload.version}"]))
    )


def generated(workload: Workload, variant: str, items: int) -> Path:
    def build(folder: Path) -> Manifest:
        random = np.random.default_rng(SEED)
        labels = random.integers(CLASSES, size=items, dtype=np.int64)
        np.save(folder / "labels.npy", labels)
        return workload.generate(folder, variant, labels, random)

    disk_bytes = items * workload.variants[variant].disk_per_item
    return build_once(generated_folder(workload, variant, items), disk_bytes, build)
