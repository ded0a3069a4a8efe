"""This module checks and writes the output files of commands."""

import codecs
import os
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


def check_replaceable(path: Path | None, openings: tuple[bytes, ...], example: str) -> None:
    """Also refuse a file that begins with none of `openings`, as it may be the user's script."""
    check_writable(path)
    if path and path.is_file():
        with path.open("rb") as file:
            opening = file.read(64).removeprefix(codecs.BOM_UTF8).lstrip().lower()
        if opening and not opening.startswith(openings):
            raise UserError(
                f"{path}: is a file of another kind, and would be replaced. Name one such as "
                f"{example}"
            )


def check_page_file(path: Path | None) -> None:
    check_replaceable(path, (b"<!doctype html", b"<html"), "report.html")


def export(path: Path | None, fields: dict[str, Any]) -> None:
    if path:
        write_json(path, {"format_version": JSON_VERSION, **fields})
