"""These errors report a file that cannot be used, and always name the file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import TracebackType

MOST_LISTED = 8
_as_flags = False


class DataError(ValueError):
    """A file of the data set is damaged, ambiguous or unlike the others.

    >>> find_images("nowhere")
    Traceback (most recent call last):
    DataError: nowhere: no such file or folder
    """


class BadFile(DataError):
    """A file cannot be read. Whoever catches this error adds the file's name."""


class Ambiguous(DataError):
    """A file can be read in two ways. The message names the option that decides."""


class MissingLibrary(ImportError):
    """Something has to be installed, and the message says how. No file of the user's is at fault.

    >>> error = MissingLibrary("pip install pandas")
    """


@contextmanager
def options_as_flags() -> Iterator[None]:
    """Have messages name a command's flags, and not the keyword arguments that a script passes."""
    global _as_flags
    before, _as_flags = _as_flags, True
    try:
        yield
    finally:
        _as_flags = before


def option(flag: str = "", /, **answer: object) -> str:
    """Spell an option for a message, in the one form that its reader can use."""
    [(name, value)] = answer.items()
    if not _as_flags:
        return f"`{name}={value!r}`"
    return flag or f"--{name.replace('_', '-')}{'' if value is True else f' {value}'}"


def listed(parts: Iterable[str]) -> str:
    """Join the first few `parts` for a message, and say how many more there are."""
    shown = list(parts)
    more = len(shown) - MOST_LISTED
    return ", ".join(shown[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


class reading:
    """This context manager turns an error into a `DataError` that names the file at `path`.

    >>> with reading("notes.txt"):
    ...     text = open("notes.txt").read()
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        if isinstance(error, Exception) and not isinstance(error, MemoryError | ImportError):
            name = os.fspath(self.path)
            cause = error.strerror if isinstance(error, OSError) and error.strerror else error
            kind = Ambiguous if isinstance(error, Ambiguous) else DataError
            raise kind(f"{name}: {str(cause).removeprefix(f'{name}: ')}") from error
