"""This module finds the user's line, the sample and its file in an error's traceback."""

import io
import linecache
import os
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from . import census, facts
from .batches import is_a, leaves

FETCHERS = (os.path.join("_utils", "fetch.py"), os.path.join("loading", "fetch.py"))
FILE_NAME = re.compile(r"[^\n\0]*[^\n\0./\\]\.(?!py$)[A-Za-z][A-Za-z0-9]{0,6}")
MOST_FILES = 3


def frames_of(error: BaseException) -> list[tuple[Any, int]]:
    """Return an error's frames with their line numbers, outermost first.

    The frames of the error that led to this one come last.
    """
    found = list(traceback.walk_tb(error.__traceback__))
    earlier = error.__cause__ or (not error.__suppress_context__ and error.__context__)
    return found + (list(traceback.walk_tb(earlier.__traceback__)) if earlier else [])


def behind_retries(error: Exception) -> Exception:
    """Return the first error, if a Dataset retried other samples until a RecursionError.

    Any other error is returned as it is.
    """
    first = error
    while isinstance(error, RecursionError) and isinstance(first.__context__, Exception):
        first = first.__context__
    return first


def whole_text(error: BaseException | None) -> str:
    """Return an error's type and message, even if `str(error)` fails.

    torch rebuilds a worker's error from one string, which some classes then cannot show.
    """
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return f"{type(error).__name__}: {getattr(error, 'args', '')}"


def text_of(error: BaseException) -> str:
    return " ".join(whole_text(error).split())[:300].rstrip(".:")


def sample_name(index: Any, files: list[str], dataset: str) -> str:
    return f"sample {index} of {dataset}" + (f", {' or '.join(files)}" if files else "")


def users_line_of(error: BaseException) -> str:
    """Return the innermost line of the user's code in a traceback, or '' if it has none."""
    places = [(frame.f_code.co_filename, line) for frame, line in frames_of(error)]
    return next((census.line_at(*at) for at in reversed(places) if census.is_users(at[0])), "")


def uncollated_samples(error: BaseException) -> Any:
    """Return the samples that the Dataset gave if collating them failed, or else None."""
    for frame, line in frames_of(error):
        file = frame.f_code.co_filename
        if file.endswith(FETCHERS) and "collate" in linecache.getline(file, line):
            return frame.f_locals.get("data", frame.f_locals.get("samples"))
    return None


def _file_names(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        with suppress(Exception):
            if isinstance(value, io.IOBase) or is_a(value, "zipfile", "ZipInfo"):
                value = getattr(value, "name", None) or value.filename
            elif not isinstance(value, str | os.PathLike):
                value = census.attributes(value).get("filename")
            if len(name := os.fspath(value)) < 1000 and FILE_NAME.fullmatch(name):
                yield str(name)


def listed_files(dataset: Any, index: Any) -> list[str]:
    """Return the file names that the Dataset's lists and tables hold at this sample's index."""
    found: list[str] = []
    with suppress(Exception):
        dataset, index = facts.unwrapped(dataset)[0], facts.inner_index(dataset, index)
        for value in census.attributes(dataset).values():
            is_table = is_a(value, "pandas", "DataFrame") or is_a(value, "pandas", "Series")
            is_list = type(value) in (list, tuple) or is_a(value, "numpy", "ndarray")
            with suppress(Exception):
                if (is_table or is_list) and len(value) == len(dataset):
                    entry = value.iloc[[index]].to_numpy().tolist() if is_table else value[index]
                    found += _file_names(islice(leaves(entry), 32))
    return list(dict.fromkeys(found))[:MOST_FILES]


def files_being_read(error: BaseException, dataset: Any, index: Any) -> list[str]:
    """Return the files that were probably being read when an error was raised.

    They come from the error, or else the innermost frame that has any, or else the Dataset.
    """
    if named := list(_file_names([getattr(error, "filename", None)])):
        return named
    listed = listed_files(dataset, index)
    for frame, _ in reversed(frames_of(error)):
        names = list(dict.fromkeys(_file_names(frame.f_locals.values())))
        is_own = census.is_users(frame.f_code.co_filename)
        if files := [name for name in names if os.path.isfile(name) or (is_own and os.sep in name)]:
            return files[-MOST_FILES:]
        listed = listed or (names[-MOST_FILES:] if is_own else [])
    return listed
