"""This module decides whether a data set's folders are classes, or splits that must stay apart."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from loaderbench.kit.files.errors import Ambiguous, option

STRAY_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "_temporary"}
PathLike = str | os.PathLike[str]
_SPLIT = re.compile(
    r"(?<![a-z])(?:train(?:ing)?|(val(?:id(?:ation)?)?|test(?:ing)?|dev|eval))(?![a-z])"
)
_HELD_OUT = re.compile(rf"{_SPLIT.pattern}[-_ #]*(set|data)?(\..*)?")


def is_stray(name: str) -> bool:
    return name.startswith(".") or name in STRAY_FOLDERS


def _tops(paths: Sequence[str]) -> tuple[str, list[str]]:
    """Return the deepest folder that holds all `paths`, and each path's subfolder in it, or ''."""
    folders = [os.path.dirname(path) + os.sep for path in paths]
    root, last = min(folders, default=""), max(folders, default="")
    while not last.startswith(root):
        root = "".join(root[:-1].rpartition(os.sep)[:2])
    return root, [folder[len(root) :].partition(os.sep)[0] for folder in folders]


def folder_labels(paths: Sequence[str], root: PathLike | None = None) -> np.ndarray:
    """Return the class of each of `paths`: its top folder, numbered by name as `ImageFolder` does.

    Folders of `root` that have none of the files keep their numbers. Files in none come last.

    >>> folder_labels(["pets/dog/1.jpg", "pets/cat/2.jpg", "pets/cat/more/3.jpg"]).tolist()
    [1, 0, 0]
    """
    common, tops = _tops(paths)
    classes = set(tops) - {""}
    if root is not None and os.path.isdir(root):
        inner = os.path.relpath(common, root).split(os.sep)[0]
        if inner != "." and "" in tops:  # they are all of one class
            tops, common = [inner] * len(tops), os.fspath(root)
        if any(tops):
            classes = {
                e.name for e in os.scandir(common) if os.path.isdir(e) and not is_stray(e.name)
            }
    numbers = {name: number for number, name in enumerate(sorted(classes))}
    return np.array([numbers.get(top, len(numbers)) for top in tops], np.int64)


def labelled(paths: list[str], root: PathLike, whole: bool) -> tuple[list[str], np.ndarray]:
    """Return the `paths` to keep, and their labels.

    As `ImageFolder` does, this leaves out a few files that lie beside the classes' folders.
    """
    common, tops = _tops(paths)
    loose = [path for path, top in zip(paths, tops, strict=True) if not top]
    is_root = common.rstrip(os.sep) in (os.path.abspath(root), os.fspath(root).rstrip(os.sep))
    if is_root and 0 < len(loose) < len(paths) and not whole:
        problem = f"{len(loose):,} files in no class's folder, such as {loose[0]}"
        if 2 * len(loose) >= len(paths):
            way = f"pass {option(whole=True)} to make them the last class"
            raise Ambiguous(f"{root}: it has {problem}: move them, or {way}")
        warnings.warn(f"Left out {problem}.", stacklevel=3)
        paths = [path for path, top in zip(paths, tops, strict=True) if top]
    return paths, folder_labels(paths, root)


def require_one_split(paths: Sequence[str], root: PathLike, *, are_shards: bool = False) -> None:
    """Raise `Ambiguous` if the files seem to be of several splits, such as train and test.

    With `are_shards`, a file's own name may say which split it is of.
    """
    common, inside = _tops(paths)[0], defaultdict[str, set[str]](set)
    for path in paths:
        parts = ["", *path[len(common) :].split(os.sep)]
        for depth in range(1, len(parts)):
            if depth < len(parts) - 1:
                inside[os.sep.join(parts[:depth])].add(parts[depth] + os.sep)
            elif _SPLIT.search(parts[depth].lower()) or are_shards:
                inside[os.sep.join(parts[:depth])].add(parts[depth])

    def question(why: str) -> Ambiguous:
        way = f"name the one to read, or pass {option(whole=True)} to read them as one data set"
        return Ambiguous(f"{root}: {why}, so they look like splits: {way}")

    if os.path.exists(f"{common}dataset_dict.json"):
        raise question(f"`datasets` has saved {' and '.join(sorted(inside['']))} in it")
    for names in inside.values():
        twins = defaultdict[str, dict[str, str]](dict)
        for name in sorted(names):
            plain, is_part = re.sub(r"\d+", "#", name.lower()), are_shards or name.endswith(os.sep)
            if found := _SPLIT.search(plain):
                twins[_SPLIT.sub("*", plain)][found[0]] = name
                is_named = are_shards or _HELD_OUT.fullmatch(plain.rstrip(os.sep))
                others = [other for other in sorted(names) if found[0] not in other.lower()]
                if found[1] and is_part and is_named and others:
                    raise question(f"it has {others[0]} beside {name}")
        for twin in twins.values():
            if len(twin) > 1:
                raise question(f"it has {' beside '.join(twin.values())}")
    below = [inside[os.sep + top[:-1]] for top in inside[""] if top.endswith(os.sep)]
    if len(below) > 1 and len(shared := set.intersection(*below)) > 1 and not are_shards:
        raise question(f"each of its folders has {' and '.join(sorted(shared)[:2])}")
