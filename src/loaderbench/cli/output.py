"""This module checks and writes the output files of commands."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from loaderbench.common.errors import UserError
from loaderbench.common.files import write_json

JSON_VERSION = 1


def check_resolvable(path: Path) -> None:
    """Raise OSError for a loop of links, where `resolve` would raise a RuntimeError."""
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()


def check_writable(path: Path | None) -> None:
    """Raise an error if a file cannot be written, so that a command fails before its work."""
    if path is None:
        return
    check_resolvable(path)
    if path.is_dir():
        raise UserError(f"{path}: is a folder, and a file is needed")
    target = path.absolute() if path.exists() and not path.is_file() else path.resolve()
    nearest = next(p for p in (target, *target.parents) if p.exists())
    if nearest != target and not nearest.is_dir():
        raise UserError(f"{path}: {nearest} is not a folder")
    # A file is replaced by a draft beside it, so its folder has to be writable too.
    needed = [nearest, nearest.parent] if nearest.is_file() else [nearest]
    if not all(os.access(one, os.W_OK) for one in needed):
        raise UserError(f"{path}: no permission to write there")


def check_replaceable(path: Path | None, opening: bytes, example: str) -> None:
    """Also refuse a file that does not begin with the pattern `opening`, such as a script."""
    check_writable(path)
    if path and path.is_file():
        with path.open("rb") as file:
            start = file.read(64)
        if start and not re.match(opening, start):
            raise UserError(
                f"{path}: is a file of another kind, and would be replaced. Name one such as "
                f"{example}"
            )


def check_page_file(path: Path | None) -> None:
    check_replaceable(path, rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype )?html", "report.html")


def export(path: Path | None, fields: dict[str, Any]) -> None:
    if path:
        write_json(path, {"format_version": JSON_VERSION, **fields})
