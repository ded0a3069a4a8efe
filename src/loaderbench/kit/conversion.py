"""This module keeps a converted copy of a data set, and makes it again when its sources change."""

import hashlib
import inspect
import json
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from loaderbench.kit.files.errors import Ambiguous
from loaderbench.kit.files.labels import PathLike
from loaderbench.kit.files.staleness import fingerprint, state_of_sources, text_of, values_of

FORMAT_VERSION = 1
STAMP = "converted.json"


def cache_path(cache_dir: PathLike, name: str, sources: Sequence[PathLike]) -> Path:
    """Return a path in `cache_dir` that begins with `name`, and differs for each list of `sources`.

    >>> place = cache_path("cache", "rows", ["rows.npy"])
    """
    names = hashlib.sha256(b"\0".join(os.fsencode(os.path.abspath(path)) for path in sources))
    return Path(cache_dir, f"{name}-{names.hexdigest()[:16]}").absolute()


def _state_of(write: Callable[[Path], object], recipe: str) -> str:
    parts = [recipe, text_of(write)]
    for value in values_of(write) if inspect.isroutine(write) else [write]:
        try:
            parts.append(fingerprint(value))
        except Exception as error:  # pickle's errors have no common class
            if not recipe:
                raise Ambiguous(
                    f"the conversion uses a value in which a change cannot be seen ({error}): "
                    'pass recipe="v1", and change that text whenever the value changes'
                ) from None
    return fingerprint(parts)


def converted(
    cache_dir: PathLike,
    name: str,
    sources: Sequence[PathLike],
    write: Callable[[Path], object],
    recipe: object = "",
) -> Path:
    """Return a folder in `cache_dir` that `write(folder)` has filled, now or in an earlier run.

    It is written again if one of the `sources` has changed, or the text of `write`, a value that it
    names, or the text of `recipe`. Of several ranks, one writes while the others wait.

    >>> folder = converted("cache", "copy", ["notes.txt"], lambda to: shutil.copy("notes.txt", to))
    """
    folder = cache_path(cache_dir, name, sources)
    stamps = state_of_sources(folder, sources)

    def state() -> str:
        return fingerprint(stamps, _state_of(write, str(recipe)))

    stamp = {"format_version": FORMAT_VERSION, "fingerprint": (wanted := state())}

    def is_current() -> bool:
        return (folder / STAMP).is_file() and f'"{wanted}"' in (folder / STAMP).read_text()

    if not is_current():  # asked before the lock too, so that a read-only cache works
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if not is_current():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                write(folder)
                (folder / STAMP).write_text(json.dumps(stamp | {"fingerprint_after": state()}))
    return folder


def writing_order(count: int, mix: bool = True) -> np.ndarray:
    """Return `count` indices, in a fixed random order if `mix` is true.

    The copy has to be mixed, because no shuffle buffer mixes sorted classes.

    >>> order = writing_order(1000)
    """
    return np.random.default_rng(0).permutation(count) if mix else np.arange(count)
