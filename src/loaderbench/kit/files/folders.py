"""This module finds a data set's files and labels in a folder as people really keep one."""

import heapq
import os
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator

import numpy as np

from loaderbench.kit.files.errors import DataError
from loaderbench.kit.files.labels import PathLike, is_stray, labelled, require_one_split

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".apng", ".webp", ".bmp", ".dib", ".tif", ".tiff"}
    | {".avif", ".gif", ".jp2", ".j2k", ".jpx", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".mpo"}
    | {".dds", ".ico", ".pcx", ".psd", ".qoi", ".sgi", ".tga"}
)
PLUGIN_SUFFIXES = frozenset({".heic", ".heif", ".jxl"})
"""Pillow reads these extensions once a plugin, such as pillow-heif, has been registered."""
MOST_SUFFIXES = 10
ARRAY_SUFFIXES = frozenset({".npy", ".npz"})
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".dat"})
AUDIO_SUFFIXES = frozenset({".wav", ".flac", ".aiff", ".aif", ".mp3", ".ogg", ".opus"})
ZARR = ".zarr"
"""This suffix stands for each folder that has one of `ZARR_MARKS`, whatever its name."""
ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")
VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi"})


def is_zarr(folder: str) -> bool:
    return any(os.path.isfile(os.path.join(folder, mark)) for mark in ZARR_MARKS)


def walk(
    root: str,
    suffixes: Collection[str],
    on_error: Callable[[str, object], None],
    passed_over: Counter[str] | None = None,
) -> Iterator[str]:
    """Yield the files below `root` that have one of the `suffixes`.

    Links are followed after real folders, and no folder is entered twice.

    Files with other extensions are counted in `passed_over`. A Zarr store counts as one file.
    """
    folders, links, endings = [root], list[str](), tuple(suffixes)
    seen = set()
    while folders or links:
        folder = folders.pop() if folders else heapq.heappop(links)
        try:
            info = os.stat(folder)
            if (info.st_dev, info.st_ino) in seen:
                continue
            seen.add((info.st_dev, info.st_ino))
            if is_zarr(folder):
                if ZARR in suffixes:
                    yield folder
                elif passed_over is not None:
                    passed_over[ZARR] += 1
                continue
            with os.scandir(folder) as entries:
                for entry in entries:
                    if is_stray(entry.name):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif entry.is_symlink() and os.path.isdir(entry.path):
                        heapq.heappush(links, entry.path)
                    elif entry.name.lower().endswith(endings):
                        yield entry.path
                    elif passed_over is not None:
                        suffix = os.path.splitext(entry.name)[1].lower() or "with no extension"
                        has_room = suffix in passed_over or len(passed_over) < 100 * MOST_SUFFIXES
                        passed_over[suffix if has_room else "others"] += 1
        except OSError as error:
            on_error(folder, error.strerror)


def describe_passed_over(counts: Counter[str]) -> str:
    """Return a sentence that counts the skipped files by extension, or "" if there are none."""
    if not counts:
        return ""
    commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:MOST_SUFFIXES]
    kinds = [f"{count:,} {suffix}" for suffix, count in commonest]
    if rest := counts.total() - sum(count for _, count in commonest):
        kinds.append(f"{rest:,} more")
    return f"Files of other kinds were passed over: {', '.join(kinds)}."


def leave_out(path: str, cause: object) -> None:
    warnings.warn(f"Left out {path}: {cause}", stacklevel=2)


def find_files(path: PathLike, suffixes: Collection[str], *, whole: bool = False) -> list[str]:
    """Return the file at `path`, or the sorted files below it that have one of the `suffixes`.

    A folder that seems to hold several splits is an error, unless it is to be read `whole`.

    >>> len(find_files("photos", {".jpg"}))
    4
    """
    root = os.path.abspath(path)
    if not os.path.exists(root):
        raise DataError(f"{path}: no such file or folder")
    found, others = [], Counter[str]()
    for file in sorted(walk(root, suffixes, leave_out, others)) if os.path.isdir(root) else [root]:
        if (os.path.isfile(file) and os.path.getsize(file)) or is_zarr(file):
            found.append(file)
        else:
            leave_out(file, "it is empty, or not a regular file")
    if not found:
        problem = f"{path}: it holds no usable file ({', '.join(sorted(suffixes))})."
        raise DataError(f"{problem} {describe_passed_over(others)}".strip())
    if not whole:
        require_one_split(found, path)
    if others:
        warnings.warn(describe_passed_over(others), stacklevel=2)
    return found


def image_suffixes() -> frozenset[str]:
    """Return the image extensions that the installed Pillow reads."""
    from PIL import Image

    return (IMAGE_SUFFIXES | PLUGIN_SUFFIXES).intersection(Image.registered_extensions())


def find_images(path: PathLike, *, whole: bool = False) -> tuple[list[str], np.ndarray]:
    """Return the paths and labels of the images at `path`. `whole` is as for `find_files`.

    >>> find_images("photos")[1].tolist()
    [0, 0, 1, 1]
    """
    return labelled(find_files(path, image_suffixes(), whole=whole), path, whole)
