"""These errors report a file that cannot be used, and always name the file."""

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
    """A file cannot be read. Whoever catches this error adds the file's name."""


class Ambiguous(DataError):
    """A file can be read in two ways. The message names the option that decides."""


class MissingLibrary(ImportError):
    """Something has to be installed, and the message says how. No file of the user's is at fault.

    >>> error = MissingLibrary("pip install pandas")
    """


def option(**answer: object) -> str:
    """Spell an option for a message, both as a command-line flag and as a keyword argument."""
    [(name, value)] = answer.items()
    flag = f"--{name.replace('_', '-')}{'' if value is True else f' {value}'}"
    return f"{flag} (`{name}={value!r}`)"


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
