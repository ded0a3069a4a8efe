"""This module reads a text file that has one item on each line."""

import itertools
import os
from collections.abc import Iterator

from loaderbench.kit.files.errors import DataError, reading


def read_lines(path: str | os.PathLike[str], encoding: str = "utf-8-sig") -> Iterator[str]:
    """Yield each line of the text at `path`, in this `encoding`.

    Empty lines count, but not at the end.

    >>> list(read_lines("notes.txt"))
    ['one', 'two']
    """
    advice = f"it is not {encoding} text: give read_lines its encoding, such as utf-16 or cp1252"
    empty, found = 0, False
    with reading(path), open(path, encoding=encoding) as file:
        try:
            for line in file:
                if line == "\n":
                    empty += 1
                    continue
                if "\0" in line:
                    raise DataError(advice)
                if empty:
                    yield from itertools.repeat("", empty)
                empty, found = 0, True
                yield line.rstrip("\n")
        except UnicodeError:
            raise DataError(advice) from None
        if not found:
            raise DataError("it has no line of text")
