"""The error for a file that cannot be used, which always names the file."""

import os
from collections.abc import Iterable
from types import TracebackType

MOST_LISTED = 8


class DataError(ValueError):
    """A file of the data set is damaged, ambiguous or unlike the others.

    >>> find_images("nowhere")
    Traceback (most recent call last):
    DataError: nowhere: no such file or folder
    """


class BadFile(DataError):
    """A file that cannot be read. Whoever catches it adds the file's name."""


class Ambiguous(DataError):
    """A file that can be read in two ways. The message names the option that decides."""


class MissingLibrary(ImportError):
    """Something has to be installed, and the message says how. No file of the user's is at fault.

    >>> error = MissingLibrary("pip install pandas")
    """


def option(**answer: object) -> str:
    """An answer to a question, as the command and as the kit's functions take it."""
    [(name, value)] = answer.items()
    flag = f"--{name.replace('_', '-')}{'' if value is True else f' {value}'}"
    return f"{flag} (`{name}={value!r}`)"


def listed(parts: Iterable[str]) -> str:
    """The first few of them for a message, and how many more there are."""
    shown = list(parts)
    more = len(shown) - MOST_LISTED
    return ", ".join(shown[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


class reading:
    """A context in which an error becomes a `DataError` that names the file at `path`.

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
